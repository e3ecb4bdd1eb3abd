#include "models/import/hub.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/http.h"
#include "io/text.h"
#include "io/url.h"
#include "io/writer_lock.h"
#include "models/import/download_excerpt.h"
#include "models/import/download_pieces.h"
#include "models/import/weights_files.h"

namespace resnet {
namespace {

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;
constexpr int64_t kMaxOneLineFileBytes = 1 << 16;
constexpr const char* kLinkedEtag = "x-linked-etag";

bool environment_is_true(const char* name) {
  const std::string value = lower_ascii(environment(name));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string environment_path(const char* name, const std::string& otherwise) {
  const std::string path = environment(name, otherwise);
  return path.starts_with("~/") ? join_path(environment("HOME"), path.substr(2)) : path;
}

std::string hub_home() {
  return environment_path("HF_HOME", join_path(environment("XDG_CACHE_HOME", "~/.cache"), "huggingface"));
}

std::string hub_endpoint() {
  const std::string endpoint = environment("HF_ENDPOINT", "https://huggingface.co");
  return endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
}

std::string hub_token() {
  if (environment_is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string token = environment("HF_TOKEN", environment("HUGGING_FACE_HUB_TOKEN"));
  const std::string login = environment_path("HF_TOKEN_PATH", join_path(hub_home(), "token"));
  if (token.empty() && is_file(login)) token = read_file(login, kMaxOneLineFileBytes);
  token = std::string(trim(token));
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    fail("the Hugging Face token has spaces or odd characters in it; check HF_TOKEN and {}", login);
  }
  return token;
}

/// Safe as one part of a path and of a URL.
bool is_plain_word(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  return !text.empty() && text.size() <= 128 && !text.starts_with('.') &&
         text.find_first_not_of(kAllowed) == std::string_view::npos;
}

/// A branch, a tag, a commit, or a reference such as "refs/pr/1".
bool is_revision(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return is_plain_word(text);
  return is_plain_word(text.substr(0, slash)) && is_revision(text.substr(slash + 1));
}

bool is_digest(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The hub's name for a file that is kept in git itself.
std::string git_blob_id(const std::string& content) {
  const std::string blob = fmt::format("blob {}", content.size()) + '\0' + content;
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(blob.data()), blob.size(), digest.data());
  std::string hex;
  for (unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

std::string header_of(const HttpResponse& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

/// A large file is answered by a redirect, whose own ETag is not the file's.
std::string file_etag(const HttpResponse& response) {
  std::string etag = header_of(response, kLinkedEtag);
  if (etag.empty()) etag = header_of(response, "etag");
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

void link_to_blob(const std::string& link, const std::string& blob) {
  make_folders(parent_path(link));
  std::error_code error;
  if (std::filesystem::is_symlink(link, error) && !is_file(link)) remove_file(link);
  std::filesystem::create_symlink("../../blobs/" + base_name(blob), link, error);
  // Some file systems have no links.
  if (error && !is_file(link)) rename_file(blob, link);
}

/// For what only later offline use needs, and so a read-only cache does without.
void note_in_cache(const std::string& path, const std::string& text) {
  try {
    if (is_file(path) && read_file(path) == text) return;
    make_folders(parent_path(path));
    write_file(path, text);
  } catch (const IoError&) {
    return;
  }
}

}  // namespace

bool is_hub_name(std::string_view text) {
  const size_t at = text.find('@');
  if (at != std::string_view::npos && !is_revision(text.substr(at + 1))) return false;
  text = text.substr(0, at);
  const size_t slash = text.find('/');
  return slash != std::string_view::npos && is_plain_word(text.substr(0, slash)) &&
         is_plain_word(text.substr(slash + 1));
}

HubModel::HubModel(const std::string& name, DownloadWatcher watcher)
    : repository_(name.substr(0, name.find('@'))),
      revision_(name == repository_ ? "main" : name.substr(repository_.size() + 1)),
      cache_(environment_path("HF_HUB_CACHE",
                              environment("HUGGINGFACE_HUB_CACHE", join_path(hub_home(), "hub")))),
      folder_(
          join_path(cache_, "models--" + std::string(repository_).replace(repository_.find('/'), 1, "--"))),
      token_(hub_token()),
      watcher_(std::move(watcher)) {
  if (is_digest(revision_, kSha1Digits)) commit_ = revision_;
  const char* offline = environment("HF_HUB_OFFLINE").empty() ? "TRANSFORMERS_OFFLINE" : "HF_HUB_OFFLINE";
  if (environment_is_true(offline)) why_offline_ = fmt::format("{} is set", offline);
}

std::optional<std::string> HubModel::fetch(const std::string& file) {
  std::optional<std::string> path = fetch_if_available(file);
  if (!path) require_known(file);
  return path;
}

void HubModel::require_known(const std::string& file) const {
  if (why_offline_.empty() || is_file(absence_path(file))) return;
  fail("{}: its {} is not in the cache {}, and was not downloaded: {}", repository_, file, cache_,
       why_offline_);
}

std::optional<std::string> HubModel::fetch_if_available(const std::string& file) {
  if (!commit_.empty()) {
    if (std::optional<std::string> path = cached_path(file)) return path;
    if (is_file(absence_path(file))) return std::nullopt;
  }
  if (!why_offline_.empty()) return from_cache(file);
  std::optional<RemoteFile> remote;
  try {
    remote = look_up(file);
  } catch (const HttpError& error) {
    return fall_back_on_cache(file, error.what());
  }
  if (!remote) {
    if (!commit_.empty()) note_in_cache(absence_path(file), "");
    return std::nullopt;
  }
  const bool is_first = commit_.empty();
  if (is_first) commit_ = remote->commit;
  try {
    if (!cached_path(file)) add_to_cache(file, remote->etag);
  } catch (const IoError& error) {
    if (!is_first || !is_file(ref_path()))
      fail("{}: cannot be downloaded ({}); set HF_HUB_CACHE to another folder", repository_, error.what());
    commit_.clear();
    return fall_back_on_cache(file, error.what());
  }
  return cached_path(file);
}

std::shared_ptr<const FileReader> HubModel::open_in_pieces(const std::string& file) {
  if (is_file(snapshot_path(file))) return std::make_shared<FileReader>(snapshot_path(file));
  const auto download = [this, file](ByteRange range, std::string& bytes) {
    if (!why_offline_.empty()) {
      fail(
          "{}: a part of its {} is not in the cache {}, and was not downloaded: {}. For use offline, "
          "download the whole model, as `hf download {}` does",
          repository_, file, cache_, why_offline_, repository_);
    }
    const Progress report = progress();
    return download_range({url(file), token_}, range, [&](std::string_view piece) {
      bytes += piece;
      if (report) report(0, 0);
    });
  };
  return read_in_pieces(repository_ + "/" + file, pieces_folder(file), download);
}

bool HubModel::is_cached() const { return is_folder(join_path(folder_, "snapshots")); }

std::string HubModel::url(const std::string& file) const {
  return fmt::format("{}/{}/resolve/{}/{}", hub_endpoint(), repository_,
                     commit_.empty() ? url_escaped(revision_) : commit_, file);
}

std::string HubModel::snapshot_path(const std::string& file) const {
  return fmt::format("{}/snapshots/{}/{}", folder_, commit_, file);
}

std::string HubModel::absence_path(const std::string& file) const {
  return fmt::format("{}/.no_exist/{}/{}", folder_, commit_, file);
}

std::string HubModel::ref_path() const { return join_path(folder_, "refs/" + revision_); }

std::string HubModel::blob_path(const std::string& etag) const { return join_path(folder_, "blobs/" + etag); }

/// It says which blob a file is, where the snapshot has no link to one.
std::string HubModel::etag_note_path(const std::string& file) const {
  return fmt::format("{}/.excerpts/{}/{}.etag", folder_, commit_, file);
}

std::string HubModel::excerpt_path(const std::string& etag) const {
  return fmt::format("{}/.excerpts/{}.{}", folder_, etag, tower_.value().name);
}

std::string HubModel::pieces_folder(const std::string& file) const {
  return fmt::format("{}/.excerpts/{}/{}.pieces", folder_, commit_, file);
}

std::optional<std::string> HubModel::cached_path(const std::string& file) const {
  if (is_file(snapshot_path(file))) return snapshot_path(file);
  if (!tower_ || !is_file(etag_note_path(file))) return std::nullopt;
  const std::string excerpt = excerpt_path(read_file(etag_note_path(file), kMaxOneLineFileBytes));
  return is_file(excerpt) ? std::optional(excerpt) : std::nullopt;
}

std::optional<HubModel::RemoteFile> HubModel::look_up(const std::string& file) const {
  const bool cache_can_answer = commit_.empty() && is_file(ref_path());
  const HttpResponse response =
      http_head({url(file), token_},
                {.final_header = kLinkedEtag, .is_optional = cache_can_answer, .progress = progress()});
  const int status = response.status;
  if (status == 404 && header_of(response, "x-error-code") == "RevisionNotFound") {
    fail("{}: has no revision '{}'; leave out the @ for the newest", repository_, revision_);
  }
  if (status == 404) return std::nullopt;
  if (status == 401 || status == 403) {
    throw HttpError(
        fmt::format("{} answers {}: the model does not exist, or is private or gated; check the name, and {}",
                    hub_endpoint(), status,
                    token_.empty() ? "set HF_TOKEN" : "that the token is valid and may read it"),
        status);
  }
  if (status >= 400) throw HttpError(fmt::format("{} answers {}", url(file), status), status);
  RemoteFile remote = {header_of(response, "x-repo-commit"), file_etag(response)};
  if (!is_digest(remote.commit, kSha1Digits) ||
      !(is_digest(remote.etag, kSha1Digits) || is_digest(remote.etag, kSha256Digits))) {
    throw HttpError(fmt::format("{} answers without a commit and a checksum, so it is no Hugging Face hub; "
                                "check HF_ENDPOINT and any proxy",
                                url(file)),
                    status);
  }
  return remote;
}

std::optional<std::string> HubModel::from_cache(const std::string& file) {
  if (commit_.empty() && is_file(ref_path())) commit_ = trim(read_file(ref_path(), kMaxOneLineFileBytes));
  if (!is_digest(commit_, kSha1Digits) || !is_folder(snapshot_path(""))) {
    fail("{}: no such file or folder here, not in the Hugging Face cache {}, and not downloaded: {}",
         repository_, cache_, why_offline_);
  }
  return cached_path(file);
}

std::optional<std::string> HubModel::fall_back_on_cache(const std::string& file, const std::string& why) {
  why_offline_ = why;
  std::optional<std::string> cached = from_cache(file);
  notice("{}: using the cached copy, since the hub's could not be fetched ({})", repository_, why);
  return cached;
}

void HubModel::add_to_cache(const std::string& file, const std::string& etag) const {
  const std::string locks = join_path(cache_, ".locks/" + base_name(folder_));
  make_folders(locks);
  const WriterLock lock = WriterLock::acquire(join_path(locks, etag + ".lock"));
  const bool has_whole = is_file(blob_path(etag)) || is_file(snapshot_path(file));
  if (!has_whole && add_excerpt(file, etag)) return;
  if (!has_whole) download_blob(file, etag);
  link_to_blob(snapshot_path(file), blob_path(etag));
}

/// False if it takes the whole file.
bool HubModel::add_excerpt(const std::string& file, const std::string& etag) const {
  if (!tower_ || !is_safetensors_name(file)) return false;
  const std::string excerpt = excerpt_path(etag);
  if (!is_file(excerpt) && !download_excerpt({url(file), token_}, tower_->has, excerpt, progress()))
    return false;
  make_folders(parent_path(etag_note_path(file)));
  write_file(etag_note_path(file), etag);
  return true;
}

void HubModel::download_blob(const std::string& file, const std::string& etag) const {
  const std::string blob = blob_path(etag);
  make_folders(parent_path(blob));
  if (etag.size() == kSha256Digits) {
    download_file({url(file), token_}, blob, {.sha256 = etag, .progress = progress()});
    return;
  }
  const std::string unverified = blob + ".unverified";
  remove_file(unverified);
  download_file({url(file), token_}, unverified);
  if (git_blob_id(read_file(unverified)) != etag) {
    remove_file(unverified);
    fail("{}: the download does not match its checksum; try again, and check HF_ENDPOINT and any proxy",
         url(file));
  }
  rename_file(unverified, blob);
}

void HubModel::remember_revision() const {
  if (!commit_.empty() && commit_ != revision_) note_in_cache(ref_path(), commit_);
}

}  // namespace resnet
