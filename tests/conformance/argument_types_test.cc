// Arguments that tell their type, on every route from source to the device.
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

constexpr std::string_view kSource = R"(
typedef float real;
typedef struct { float3 place; float3 colour; float power; } Lamp;
kernel void lit(global real* out, Lamp lamp, real gain) { out[0] = lamp.power * gain; }
kernel void loose(global float4* vectors, global void* any, global uchar* bytes, global Lamp* lamps,
                  global ushort* halves, global uint* words) { words[0] = 7; })";

constexpr std::string_view kCudaSource = R"(
#include <keel/kernel.h>
extern "C" __global__ void scale(float* x, float factor, KEEL_SERVICES) {
  if (assert(factor > 0)) *x *= factor;
})";

Argument typed(const Buffer& buffer, keel_scalar_type_t type) {
  Argument argument(buffer);
  argument.flags = type << KEEL_ARGUMENT_TYPE_SHIFT;
  return argument;
}

TEST_P(Reference, TypedArgumentOfAnotherTypeIsRefusedByName) {
  const Kernel saxpy = kernel("saxpy");
  const Buffer x = upload(std::vector{3.0f, 0.0f}), y = upload(std::vector{1.0f, 0.0f});
  EXPECT_REFUSED(queue.launch(saxpy, 1, 64, {x, y, 2, 1u}), INVALID_ARGUMENT,
                 "takes a floating-point number, not int32");
  EXPECT_REFUSED(queue.launch(saxpy, 1, 64, {x, y, 2.0f, 1.0f}), INVALID_ARGUMENT,
                 "takes an integer, not float32");
  EXPECT_REFUSED(queue.launch(saxpy, 1, 64, {typed(x, 15), y, 2.0f, 1u}), INVALID_ARGUMENT,
                 "unknown type 15");
  if (route() != "own") {
    EXPECT_EQ(saxpy.parameter(0).pointee, KEEL_SCALAR_FLOAT32);
    EXPECT_REFUSED(queue.launch(saxpy, 1, 64, {Argument::of<double>(x), y, 2.0f, 1u}),
                   INVALID_ARGUMENT, "(x) of saxpy points to float32, but the data is float64");
    EXPECT_REFUSED(
        device.create_graph().add(launch(saxpy, 1, 64, {x, Argument::of<int>(y), 2.0f, 1u})),
        INVALID_ARGUMENT, "(y) of saxpy points to float32, but the data is int32");
  }
  queue.launch(saxpy, 1, 64, {Argument::of<float>(x), y, 2.0f, 1});
  EXPECT_EQ(queue.read<float>(y)[0], 7);
}

TEST_P(Conformance, SourcesOwnTypesAreCheckedAndLooseOnesAreNot) {
  Module module;
  try {
    module = device.load(kSource);
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_UNAVAILABLE) throw;
    GTEST_SKIP() << error.what();
  }
  const Kernel lit = module.kernel("lit");
  const Buffer out = poisoned(64);
  const std::array<float, 12> padded = {1, 2, 3, 0, 4, 5, 6, 0, 7};
  const std::array<float, 9> tight = {1, 2, 3, 4, 5, 6, 7};
  EXPECT_REFUSED(queue.launch(lit, 1, 1, {out, tight, 2.0f}), INVALID_ARGUMENT, "48 bytes, not 36");
  EXPECT_REFUSED(queue.launch(lit, 1, 1, {out, padded, 2}), INVALID_ARGUMENT, "(gain)");
  EXPECT_REFUSED(queue.launch(lit, 1, 1, {Argument::of<double>(out), padded, 2.0f}),
                 INVALID_ARGUMENT, "points to float32");
  queue.launch(lit, 1, 1, {Argument::of<float>(out), padded, 2.0f});
  EXPECT_EQ(queue.read<float>(out)[0], 14);

  const Argument doubles = Argument::of<double>(out);
  queue.launch(module.kernel("loose"), 1, 1,
               {Argument::of<float>(out), doubles, doubles, doubles,
                typed(out, KEEL_SCALAR_FLOAT16), Argument::of<int32_t>(out)});
  EXPECT_EQ(queue.read<uint32_t>(out)[0], 7);
}

TEST_P(Conformance, CudaSourceKeepsItsSignatureInItsBinary) {
  REQUIRE_DRIVER("cuda");
  const Module module = device.load(kCudaSource);
  for (const Kernel& scale : {module.kernel(), device.load(module.binary()).kernel()}) {
    const Buffer x = upload(std::vector{1.0f});
    EXPECT_REFUSED(queue.launch(scale, 1, 1, {x, 2}), INVALID_ARGUMENT, "(factor)");
    queue.launch(scale, 1, 1, {Argument::of<float>(x), 2.0f});
    queue.launch(scale, 1, 1, {x.info().device_address, 3.0f});
    EXPECT_EQ(queue.read<float>(x)[0], 6);
  }
  const Module from_ptx = device.load(kSource);
  EXPECT_EQ(device.load(from_ptx.binary()).kernel("lit").parameter(0).pointee, KEEL_SCALAR_FLOAT32);
}

}  // namespace
}  // namespace keel::conformance
