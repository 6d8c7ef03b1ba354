#version 430
// Puts a GpuArray's staged items in their places. Each thread moves one word.

layout(std430, binding = 0) readonly buffer Update {
    uint count;
    uint item_words;
    // The threads in one row of the dispatch, which has several rows if one dimension is too short.
    uint row_threads;
    uint unused;
    // An index for each item, and then the items.
    uint words[];
};

layout(std430, binding = 1) writeonly buffer Items {
    uint items[];
};

layout(local_size_x = 64) in;

void main() {
    uint word = gl_GlobalInvocationID.y * row_threads + gl_GlobalInvocationID.x;
    uint item = word / item_words;
    if (item < count) {
        items[words[item] * item_words + word % item_words] = words[count + word];
    }
}
