#pragma once

#include <mutex>
#include <set>

#include "core/function_ref.h"
#include "core/json.h"
#include "label/sheet_file.h"
#include "label/workbench.h"

namespace resnet::label {

/// What the page can ask for, in JSON. Safe from several threads. The references must outlive it.
class Actions {
 public:
  Actions(Workbench& bench, SheetFile& sheet) : bench_(bench), sheet_(sheet) {}

  /// The reply has the "state" of the work, and after "round" and "undo" the "images" to show. A change is in
  /// the sheet before this returns. Throws Error or a Json::exception, and then nothing has changed.
  OrderedJson perform(std::string_view action, const Json& request);

 private:
  /// `change` works on a copy, which counts once it is saved.
  void save(FunctionRef<void(Labels&)> change);
  OrderedJson round(const Json& request);
  OrderedJson doubtful_round(const std::set<int64_t>& seen, int64_t count) const;
  Images images_of_view(const std::string& view, const std::set<int64_t>& seen, int64_t count);
  OrderedJson describe(const Images& images) const;
  OrderedJson state() const;

  std::mutex mutex_;
  Workbench& bench_;
  SheetFile& sheet_;
};

/// Null for none.
OrderedJson score_json(const std::optional<Score>& score);

}  // namespace resnet::label
