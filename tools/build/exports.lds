/* A function that is added later is listed by name, under the version of its release. */
KEEL_1.0 {
  global: keel_*;
  local: *;
};
KEEL_1.1 {
  global:
    keel_buffer_commit;
    keel_buffer_decommit;
    keel_device_processes;
    keel_device_reaches;
    keel_prepare_exit;
    keel_queue_begin_capture;
    keel_queue_capture_info;
    keel_queue_copy_from_file;
    keel_queue_copy_to_file;
    keel_queue_end_capture;
    keel_queue_wait_for_room;
} KEEL_1.0;
