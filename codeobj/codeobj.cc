#include "codeobj/codeobj.h"

#include <mutex>

#include "codeobj/annotations.h"
#include "codeobj/catalog.h"
#include "codeobj/elf.h"
#include "codeobj/images.h"
#include "codeobj/targets.h"

namespace keel::codeobj {
namespace {

// Names what the bytes are where that helps, since the usual mistake is to give the wrong file.
[[noreturn]] void refuse_unknown(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  if (text.empty()) refuse("the code object is empty");
  if (text.starts_with("BC\xc0\xde")) refuse("this is LLVM bitcode: compile it to a code object");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      (text.size() > 3 && text[0] != 0 && text[1] == 0 && text[2] != 0 && text[3] == 0)) {
    refuse("not a known code object. If it is PTX in UTF-16, save it as UTF-8");
  }
  if (text.starts_with("version https://git-lfs")) {
    refuse("this is a Git LFS pointer, not the code object: run `git lfs pull`");
  }
  refuse(
      "not a known code object (PTX, cubin, fatbin, AMD code object, offload bundle, SPIR-V or "
      "host ELF file): it starts with ",
      quote(text.substr(0, 16)));
}

[[noreturn]] void refuse_non_image(Bytes bytes) {
  const Format format = recognize(bytes);
  if (format == Format::kUnknown) refuse_unknown(bytes);
  refuse("expected the code for one target, found a container (", format_name(format), ")");
}

// Makes `bytes` fit for a vendor. They lie in `owned`, unless that is empty.
Code finish(const Image& image, Bytes bytes, std::vector<uint8_t> owned) {
  if (is_image(image.format) && recognize(bytes) != image.format) {
    refuse("the ", format_name(image.format), " image for ", image.target, " is damaged");
  }
  if (image.format == Format::kPtx) bytes = trim_ptx(bytes);
  if (bytes.data() == owned.data()) {
    owned.resize(bytes.size());
    return Code(std::move(owned));
  }
  const bool aligned =
      image.format == Format::kPtx || reinterpret_cast<uintptr_t>(bytes.data()) % 8 == 0;
  if (owned.empty() && aligned) return Code(bytes);
  return Code(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

Contents annotated(Contents contents, Bytes image) {
  const Annotations annotations = read_annotations(image);
  for (Kernel& kernel : contents.kernels) annotations.apply(kernel);
  return contents;
}

}  // namespace

std::string_view format_name(Format format) {
  constexpr std::array kNames = {"unknown",  "ptx", "cubin",  "amdgpu",         "spirv",
                                 "opencl-c", "ir",  "fatbin", "offload-bundle", "host"};
  static_assert(kNames.size() == static_cast<size_t>(Format::kHost) + 1);
  return kNames.at(static_cast<size_t>(format));
}

Format recognize(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with(kElfMagic)) {
    constexpr size_t kMachine = offsetof(Elf64_Ehdr, e_machine);
    const int machine = text.size() < kMachine + 2 ? 0 : bytes[kMachine] | bytes[kMachine + 1] << 8;
    if (machine == EM_CUDA) return Format::kCubin;
    return machine == EM_AMDGPU ? Format::kAmdgpu : Format::kHost;
  }
  if (text.starts_with(kArchiveMagic)) return Format::kHost;
  if (text.starts_with(kFatbinMagic)) return Format::kFatbin;
  if (text.starts_with(kBundleMagic) || text.starts_with(kCompressedBundleMagic) ||
      text.starts_with(kOffloadBinaryMagic)) {
    return Format::kOffloadBundle;
  }
  if (text.starts_with(kSpirvMagic) || text.starts_with("\x07\x23\x02\x03")) return Format::kSpirv;
  if (text.starts_with(kOpenclMagic)) return Format::kOpenclC;
  return is_ptx(bytes) ? Format::kPtx : Format::kUnknown;
}

Image describe(Bytes image) {
  switch (recognize(image)) {
    case Format::kPtx:
      return describe_ptx(image);
    case Format::kCubin:
      return describe_cubin(image);
    case Format::kAmdgpu:
      return describe_amdgpu(image);
    case Format::kSpirv:
      return describe_spirv(image);
    case Format::kOpenclC:
      return {.format = Format::kOpenclC, .target = "opencl"};
    default:
      refuse_non_image(image);
  }
}

Contents read_contents(Bytes image) {
  check_limit(image.size(), limits::kImageBytes, "an image's size");
  switch (recognize(image)) {
    case Format::kPtx:
      return annotated(read_ptx(image), trim_ptx(image));
    case Format::kOpenclC:
      return {.kernels = read_annotations(image).kernels};
    case Format::kCubin:
      return annotated(read_cubin(image), image);
    case Format::kAmdgpu:
      return annotated(read_amdgpu(image), image);
    case Format::kSpirv:
      return read_spirv(image);
    default:
      refuse_non_image(image);
  }
}

Kernel read_specialized(Bytes image, std::string_view kernel,
                        std::span<const SpecializationValue> values) {
  if (recognize(image) != Format::kSpirv) refuse("only SPIR-V has specialization constants");
  Contents contents = read_spirv(image, values);
  for (Kernel& candidate : contents.kernels) {
    if (candidate.name == kernel) return std::move(candidate);
  }
  base::fail(KEEL_ERROR_NOT_FOUND, "there is no kernel ", quote(kernel));
}

struct File::State {
  State(Bytes bytes, std::function<void()> evict)
      : format(recognize(bytes)), catalog(bytes.size(), std::move(evict)) {}

  std::vector<uint8_t> decompress(const Storage& storage, uint64_t size) {
    if (storage.compression == Compression::kLz4) return decompress_lz4(storage.bytes, size);
    if (!storage.stream_offset) {
      Decompressor whole(storage.compression, storage.bytes);
      std::vector<uint8_t> result = whole.read(0, size);
      whole.finish(size);
      return result;
    }
    // Going on from the last image saves decompressing a bundle once for each of its images.
    const std::scoped_lock lock(mutex);
    std::unique_ptr<Decompressor> reader = std::move(stream);
    if (!reader || stream_start != storage.bytes.data() ||
        reader->position() > *storage.stream_offset) {
      reader = std::make_unique<Decompressor>(storage.compression, storage.bytes);
    }
    std::vector<uint8_t> result = reader->read(*storage.stream_offset, size);
    stream = std::move(reader);
    stream_start = storage.bytes.data();
    return result;
  }

  Format format;
  Catalog catalog;
  std::mutex mutex;  // Guards the two below.
  std::unique_ptr<Decompressor> stream;
  const uint8_t* stream_start = nullptr;
};

File::File(Bytes bytes, std::function<void()> evict)
    : state_(std::make_unique<State>(bytes, std::move(evict))) {
  if (format() == Format::kHost) {
    read_host(bytes, state_->catalog);
  } else if (format() == Format::kFatbin || format() == Format::kOffloadBundle) {
    read_containers(bytes, state_->catalog);
  } else {
    state_->catalog.add_plain(bytes);
  }
}

File::~File() = default;

Format File::format() const { return state_->format; }

std::span<const Image> File::images() const { return state_->catalog.images(); }

Code File::extract(size_t image) const {
  const Storage& storage = state_->catalog.storage(image);
  const Image& described = images()[image];
  state_->catalog.touched(storage.bytes.size());
  if (storage.compression == Compression::kNone) return finish(described, storage.bytes, {});
  // Obfuscated IR is of use only as it is.
  if (storage.compression == Compression::kUnknown && !is_image(described.format)) {
    return Code(storage.bytes);
  }
  std::vector<uint8_t> owned = state_->decompress(storage, described.size);
  const Bytes bytes = owned;
  return finish(described, bytes, std::move(owned));
}

size_t File::choose(const Target& target) const {
  std::vector<Candidate> candidates;
  for (const Image& image : images()) {
    candidates.push_back({&image, state_->catalog.storage(candidates.size()).relocatable});
  }
  return choose_image(candidates, target, format() == Format::kHost);
}

std::vector<size_t> File::parts_of(size_t image) const {
  std::vector<size_t> parts = {image};
  const Image& first = images()[image];
  for (size_t index = 0; first.target == "vulkan" && index < images().size(); ++index) {
    const Image& other = images()[index];
    if (index != image && other.group == first.group && other.target == first.target &&
        other.version == first.version) {
      parts.push_back(index);
    }
  }
  return parts;
}

}  // namespace keel::codeobj
