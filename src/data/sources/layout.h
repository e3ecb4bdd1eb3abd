#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/split.h"

/// The names by which the parts of a data folder are known.
namespace resnet {

/// The runs of ASCII letters in a name, in lower case. A capital begins a new one, as in "TrainImages".
std::vector<std::string> words_of(std::string_view name);

/// Whether `word` is among the words of `list`, which spaces divide.
bool is_among(std::string_view word, std::string_view list);
/// Whether one of the words of `name` is.
bool has_word(std::string_view name, std::string_view list);
/// A name's letters alone, in lower case: "Class ID" and "class_id" are the same.
std::string letters_of(std::string_view name);

/// Words that say only that a folder holds images, and not of what.
inline constexpr std::string_view kGenericWords =
    "image images img imgs photos pictures jpeg jpg png data files upload uploads media part batch chunk "
    "folder unknown unlabeled unlabelled";
/// Words by which a file's name says that it holds labels.
inline constexpr std::string_view kLabelWords =
    "label labels annotation annotations truth groundtruth gt targets";
inline constexpr std::string_view kListExtensions = "csv tsv txt json jsonl ndjson xml xlsx xls ods";
/// The end of a message about them.
inline constexpr std::string_view kAboutBoxes =
    "boxes, as a data set for detection does, and resnet classifies whole images; cut the boxes out into a "
    "folder for each class";
/// Whether its name says that a file is no list of labels: a README, credits, checksums, code, a video.
bool is_note(std::string_view name);

/// By its name alone.
bool may_be_list(std::string_view name);

/// The split that one of the words of `name` stands for, as in "Training", "seg_test", "val2017" or
/// "trees-train-000.tar". Nothing if none does, or if they disagree.
std::optional<Split> split_in_name(std::string_view name);

/// Whoever writes a run or a conversion holds this file in its folder.
inline constexpr std::string_view kLockFile = ".resnet-lock";

/// Where runs go by default, below the working folder. That may be the data's own.
inline constexpr std::string_view kRunsFolder = "runs";

/// A run keeps the indexes of remote data under names that begin so.
inline constexpr std::string_view kIndexPrefix = ".resnet-index-";

/// `convert` keeps its state in this file beside the shards. It ends with `kConversionFinished` once they are
/// whole.
inline constexpr std::string_view kConversionFile = "conversion.txt";
inline constexpr std::string_view kConversionHeading = "resnet conversion 1\n";
inline constexpr std::string_view kConversionFinished = "finished\n";
/// That file's text; empty if `folder` has none of ours.
std::string conversion_state(const std::string& folder);
/// Throws an Error about `place` if `state` is that of a conversion that stopped early.
void require_finished_conversion(const std::string& place, const std::string& state);

/// In lower case and without its dot; empty if there is none.
std::string extension_of(std::string_view name);

/// The name without any extension.
std::string stem_of(std::string_view name);

/// Whether the name promises an image, so that a file which holds none is damaged rather than a note.
bool has_image_extension(std::string_view name);

/// Enough of a file to tell its format. Throws IoError.
std::string first_bytes_of(const std::string& path);
/// False also if it cannot be read.
bool begins_like_image(const std::string& path);

/// Hidden files, and what file managers and archivers leave behind.
bool is_clutter(std::string_view name);

}  // namespace resnet
