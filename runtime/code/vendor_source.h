// OpenCL C from a bundle, made ready for the vendor's compiler.
//
// The text usually has its headers in it. Where a macro computes a header's name, the options have
// folders for the vendor to search, and two things go wrong. Not every vendor takes a folder with a
// space, so such a folder is opened and named by its descriptor. And a vendor's cache may go by the
// text alone, so the text is made to differ each time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keel::runtime {

// Must live until the vendor has compiled it.
class VendorSource {
 public:
  VendorSource(std::string_view given_text, std::string_view given_options);
  VendorSource(const VendorSource&) = delete;
  ~VendorSource();

  std::string text;
  std::string options;

 private:
  std::vector<int> folders_;
};

}  // namespace keel::runtime
