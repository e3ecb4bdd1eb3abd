// Checkpoints store these names of fields and values, so they never change.
#include "models/convnet/layout_json.h"

#include <array>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace resnet {

NLOHMANN_JSON_SERIALIZE_ENUM(ClassifierInit, {{ClassifierInit::Glorot, "glorot"},
                                              {ClassifierInit::SmallNormal, "small_normal"}})

static void to_json(Json& json, Activation activation) {
  json = kActivationNames.at(static_cast<size_t>(activation));
}
static void from_json(const Json& json, Activation& activation) {
  activation = activation_named(json.get<std::string>()).value_or(Activation::Relu);
}

static void to_json(Json& json, const std::optional<Activation>& activation) {
  json = activation ? Json(*activation) : Json();
}
static void from_json(const Json& json, std::optional<Activation>& activation) {
  if (!json.is_null()) activation = json.get<Activation>();
}

namespace convnet {

NLOHMANN_JSON_SERIALIZE_ENUM(Pool, {{Pool::Global, "global"},
                                    {Pool::Max, "max"},
                                    {Pool::MaxUnstrided, "max_unstrided"},
                                    {Pool::Average, "average"},
                                    {Pool::AverageCeil, "average_ceil"},
                                    {Pool::Blur, "blur"},
                                    {Pool::BlurZeroPadded, "blur_zero_padded"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Residual, {{Residual::Never, "never"},
                                        {Residual::Always, "always"},
                                        {Residual::IfSameWidth, "if_same_width"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Conv, name, size, filters, stride, groups)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MixedConv, name, sizes, filters, stride, depthwise)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Norm, name, activation, ends_branch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dense, name, units, bias, activation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SqueezeExcite, reduce, expand, units, activation, hard_gate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Eca, name, size)

/// In the order of `Layer`'s alternatives. A layer is stored as {KIND: its fields}.
constexpr std::array<const char*, std::variant_size_v<Layer>> kLayerKinds = {
    "conv", "mixed_conv", "norm", "dense", "squeeze_excite", "eca", "pool"};

static void to_json(Json& json, const Layer& layer) {
  std::visit([&](const auto& fields) { json[kLayerKinds[layer.index()]] = fields; }, layer);
}

template <size_t Kind = 0>
static void from_json(const Json& json, Layer& layer) {
  if constexpr (Kind == kLayerKinds.size()) {
    fail("the layer {:.100} is unknown to this release; use a newer one", json.dump());
  } else if (json.contains(kLayerKinds[Kind])) {
    json.at(kLayerKinds[Kind]).get_to(layer.emplace<Kind>());
  } else {
    from_json<Kind + 1>(json, layer);
  }
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, scope, branch, residual, shortcut, activation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout, name, blocks, epsilon, same_padding, classes, classifier_init,
                                   zero_gamma)

std::string serialize(const Layout& layout, std::string_view family) {
  Json json = layout;
  json["family"] = family;
  return json.dump();
}

Layout parse_layout(const Json& fields) {
  auto layout = fields.get<Layout>();
  // The library skips a field that it does not know, and takes a default for such a value.
  const Json misread = Json::diff(fields, layout);
  if (!misread.empty())
    fail("the architecture's {} is unknown to this release; use a newer one", misread[0].at("path").dump());
  return layout;
}

}  // namespace convnet
}  // namespace resnet
