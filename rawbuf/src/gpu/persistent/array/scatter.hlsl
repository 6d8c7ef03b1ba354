// Puts a GpuArray's staged items in their places. Each thread moves one word.

// A header of four words, an index for each item, and then the items.
ByteAddressBuffer update : register(t0);
RWByteAddressBuffer items : register(u1);

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    uint count = update.Load(0);
    uint item_words = update.Load(4);
    // The threads in one row of the dispatch, which has several rows if one dimension is too short.
    uint row_threads = update.Load(8);

    uint word = id.y * row_threads + id.x;
    uint item = word / item_words;
    if (item < count) {
        uint place = update.Load(16 + 4 * item) * item_words + word % item_words;
        items.Store(4 * place, update.Load(16 + 4 * (count + word)));
    }
}
