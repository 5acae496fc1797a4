kernel void square(global uint* words) { words[get_global_id(0)] *= words[get_global_id(0)]; }
