# Copies between files and arrays.

"The file's descriptor, with all that has been written to the stream."
descriptor_of(file::IOStream) = (flush(file); Base.cconvert(Cint, fd(file)))

"""
    copy_from_file!(array::KeelArray, file::IOStream; position = 0) -> Point

Fills the array from the file's byte `position` on, without waiting. The file can be closed at once.
"""
copy_from_file!(array::KeelArray, file::IOStream; position::Integer = 0) = alone(array.queue) do
    @result UInt64 keel_queue_copy_from_file(
        array.queue::Pointer, descriptor_of(file)::Cint, position::UInt64, array.buffer::Pointer,
        offset(array)::UInt64, sizeof(array)::UInt64)
end

"""
    copy_to_file(file::IOStream, array::KeelArray; position = 0) -> Point

Writes the array at the file's byte `position`, without waiting. The file can be closed at once.
Julia's exit waits for the copy.
"""
function copy_to_file(file::IOStream, array::KeelArray; position::Integer = 0)
    point = alone(array.queue) do
        @result UInt64 keel_queue_copy_to_file(
            array.queue::Pointer, descriptor_of(file)::Cint, position::UInt64, array.buffer::Pointer,
            offset(array)::UInt64, sizeof(array)::UInt64)
    end
    need_exit_hook()
    return point
end
