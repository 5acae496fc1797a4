HSAKMT_1 {
  global: hsaKmt*; amdgpu_*; keel_simulator_*;
  local: *;
};
