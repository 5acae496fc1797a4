#version 450
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// Each workgroup is one subgroup, and makes one tile of the product of two square matrices.
layout(local_size_x = 32) in;
layout(binding = 0) buffer Left { float16_t left[]; };
layout(binding = 1) buffer Right { float16_t right[]; };
layout(binding = 2) buffer Product { float product[]; };
layout(push_constant) uniform Values { uint size; };

void main() {
  const uint row = 16 * gl_WorkGroupID.y;
  const uint column = 16 * gl_WorkGroupID.x;
  fcoopmatNV<32, gl_ScopeSubgroup, 16, 16> sum = fcoopmatNV<32, gl_ScopeSubgroup, 16, 16>(0.0);
  for (uint at = 0; at < size; at += 16) {
    fcoopmatNV<16, gl_ScopeSubgroup, 16, 16> a, b;
    coopMatLoadNV(a, left, row * size + at, size, false);
    coopMatLoadNV(b, right, at * size + column, size, false);
    sum = coopMatMulAddNV(a, b, sum);
  }
  coopMatStoreNV(sum, product, row * size + column, size, false);
}
