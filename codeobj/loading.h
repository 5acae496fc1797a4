// What loading a module must know of particular formats, so that the runtime need know none.
#pragma once

#include "codeobj/codeobj.h"

namespace keel::codeobj {

// As File::choose, but a file of PTX that seems too new is still chosen, since the vendor's
// compiler has the last word and gives a log. `objection` then says why it may not load.
size_t choose_for_loading(const File& file, const Target& target, std::string& objection);

// Whether the image is source code, which the vendor compiles and whose kernels only it can list.
bool is_source(const Image& image);

// Adds to `contents`, which were read from `code`, what other images of the file tell of the same
// kernels. A fatbin from nvcc has the parameters' types only in its PTX.
void add_types_from_other_images(Contents& contents, Bytes code, const File& file, size_t image);

// Whether `binary`, which a vendor compiled from `code`, has lost the parameters' types. They then
// follow it as annotations.
bool needs_annotations(Bytes binary, Bytes code);

}  // namespace keel::codeobj
