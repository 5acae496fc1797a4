kernel void set(global uint* to, uint value) { to[get_global_id(0)] = value; }
