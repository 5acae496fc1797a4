/* A function that is added later is listed by name, under the version of its release. */
KEEL_1.1 {
  global: keel_*;
  local: *;
};
