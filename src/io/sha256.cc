#include "io/sha256.h"

#include <openssl/evp.h>

#include <algorithm>

#include "core/error.h"
#include "io/file.h"

namespace resnet {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1)
    fail("OpenSSL offers no SHA-256; check its configuration");
}

void Sha256::add(std::string_view bytes) { add(std::as_bytes(std::span(bytes))); }

void Sha256::add(std::span<const std::byte> bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  unsigned char digest[32];
  EVP_DigestFinal_ex(context_.get(), digest, nullptr);
  std::string hex;
  for (unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string sha256_of_file(const std::string& path) {
  constexpr int64_t kPiece = 1 << 20;
  const FileReader file(path);
  Sha256 hash;
  for (int64_t offset = 0; offset < file.size(); offset += kPiece)
    hash.add(file.read(offset, std::min(kPiece, file.size() - offset)));
  return hash.finish();
}

}  // namespace resnet
