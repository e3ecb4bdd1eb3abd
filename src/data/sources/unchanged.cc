#include "data/sources/unchanged.h"

#include "core/error.h"
#include "data/provenance.h"
#include "image/codecs/decode.h"

namespace resnet {
namespace {

class UnchangedSource : public Source {
 public:
  explicit UnchangedSource(const DataSplit& split) : source_(split.source), keys_(split.keys) {}

  Example read(int64_t index) const override {
    Example example = source_->read(index);
    const bool was_image = keys_[index] != 0;
    const bool changed =
        was_image ? content_key(example.file) != keys_[index] : sniff_format(example.file).has_value();
    if (changed) {
      fail(
          "{}: has changed since the data was opened; put it back and run again, or pass --allow_changes to "
          "train on with the new data",
          name(index));
    }
    return example;
  }

  std::string name(int64_t index) const override { return source_->name(index); }
  void prefetch(int64_t index) const override { source_->prefetch(index); }

 private:
  std::shared_ptr<const Source> source_;
  std::vector<uint64_t> keys_;
};

}  // namespace

void require_unchanged_images(DataSplit& split) {
  if (!split.keys.empty()) split.source = std::make_shared<UnchangedSource>(split);
}

}  // namespace resnet
