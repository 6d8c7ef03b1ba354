// Puts a GpuArray's staged items in their places. Each thread moves one word.

struct Update {
    count: u32,
    item_words: u32,
    // The threads in one row of the dispatch, which has several rows if one dimension is too short.
    row_threads: u32,
    unused: u32,
    // An index for each item, and then the items.
    words: array<u32>,
}

@group(0) @binding(0) var<storage, read> update: Update;
@group(0) @binding(1) var<storage, read_write> items: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let word = id.y * update.row_threads + id.x;
    let item = word / update.item_words;
    if item < update.count {
        let place = update.words[item] * update.item_words + word % update.item_words;
        items[place] = update.words[update.count + word];
    }
}
