// tile.cl without divisions: a pair of offsets, source and target, is a row's plus a column's.

typedef {{ bits_type }} Bits;

kernel void copy_rows(global const Bits *source, global Bits *target, global const int2 *rows,
                      global const int2 *columns, const uint column_count) {
    const int2 row = rows[get_group_id(0)];
    source += row.x;
    target += row.y;
    for (uint n = get_local_id(0); n < column_count; n += get_local_size(0))
        target[columns[n].y] = source[columns[n].x];
}
