// The library cannot be linked. As it is usually built, it exports an old protobuf of its own under the names
// of ours, and a program with both aborts as it starts. So it is loaded apart, bound to its own symbols
// first. Its methods are virtual, which leaves one constructor and one destructor to be found by name.
#include "formats/sentencepiece.h"

#include <dlfcn.h>
#include <sentencepiece_processor.h>

#include <array>

#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;
using Status = sentencepiece::util::Status;

constexpr const char* kProcessorConstructor = "_ZN13sentencepiece22SentencePieceProcessorC1Ev";
constexpr const char* kStatusDestructor = "_ZN13sentencepiece4util6StatusD1Ev";
constexpr int64_t kMostVocabularyBytes = 64 << 20;

void* load_library() {
  // The loader's search comes first, as for a linked library, and then the folder that the build found it in.
  for (const char* file :
       {RESNET_SENTENCEPIECE_SONAME, RESNET_SENTENCEPIECE_FOLDER "/" RESNET_SENTENCEPIECE_SONAME}) {
    if (void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND)) return library;
  }
  fail("names are read with SentencePiece, which cannot be loaded ({}); install Debian's libsentencepiece0",
       dlerror());
}

void call_on(void* object, const char* symbol) {
  static void* const library = load_library();
  void* address = dlsym(library, symbol);
  if (address == nullptr)
    fail("{}: has no {}; use the one that resnet was built with", RESNET_SENTENCEPIECE_SONAME, symbol);
  reinterpret_cast<void (*)(void*)>(address)(object);
}

std::shared_ptr<Processor> new_processor() {
  struct Storage {
    alignas(Processor) std::array<std::byte, sizeof(Processor)> bytes;
  };
  const auto storage = std::make_shared<Storage>();
  call_on(storage.get(), kProcessorConstructor);
  return {std::launder(reinterpret_cast<Processor*>(storage.get())),
          [storage](Processor* processor) { std::destroy_at(processor); }};
}

/// Whether the Status that `call` returns is ok.
template <class Call>
bool succeeds(const Call& call) {
  alignas(Status) std::array<std::byte, sizeof(Status)> storage{};
  auto* status = new (storage.data()) Status(call());
  const bool ok = status->ok();
  call_on(status, kStatusDestructor);
  return ok;
}

}  // namespace

SentencePiece::SentencePiece(const std::string& path) : path_(path), processor_(new_processor()) {
  const std::string bytes = read_file(path, kMostVocabularyBytes);
  if (!succeeds([&] { return processor_->LoadFromSerializedProto(bytes); }))
    fail("{}: is no vocabulary of SentencePiece's; copy or download it again", path);
}

std::vector<int> SentencePiece::encode(std::string_view text) const {
  std::vector<int> ids;
  if (!succeeds([&] { return processor_->Encode(text, &ids); }))
    fail("{}: cannot cut '{}' into pieces; copy or download it again", path_, text);
  return ids;
}

int SentencePiece::unknown_id() const { return processor_->unk_id(); }
int SentencePiece::end_id() const { return processor_->eos_id(); }
int SentencePiece::padding_id() const { return processor_->pad_id(); }

}  // namespace resnet
