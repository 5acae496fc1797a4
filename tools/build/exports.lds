KEEL_0 {
  global: keel_*;
  local: *;
};
