// Work-item functions that follow from those of OpenCL C 1.2.

//: all: keel_linear_id keel_workgroup_items
KEEL_HELPER uint keel_workgroup_items(void) { return (uint)get_local_size(0) * (uint)get_local_size(1) * (uint)get_local_size(2); }
KEEL_HELPER uint keel_linear_id(void) {
  return ((uint)get_local_id(2) * (uint)get_local_size(1) + (uint)get_local_id(1)) * (uint)get_local_size(0) + (uint)get_local_id(0);
}

//: own: get_local_linear_id
KEEL_BUILTIN(size_t, get_local_linear_id)(void) { return keel_linear_id(); }

//: own: get_global_linear_id
KEEL_BUILTIN(size_t, get_global_linear_id)(void) {
  return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}

//: own: get_enqueued_local_size
KEEL_BUILTIN(size_t, get_enqueued_local_size)(uint axis) { return get_local_size(axis); }
