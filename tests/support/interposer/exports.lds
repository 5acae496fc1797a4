{
  global: keel_*;
  local: *;
};
