// Convert between a texel's stored bits and the 32-bit values of read_image and write_image.

% if dtype.name == "float16"
// Conversion instructions replace NaN payloads, so those bits are moved explicitly.
ushort4 to_bits(float4 v) {
    ushort4 bits;
    vstore_half4_rte(v, 0, (half *)&bits);
    const uint4 wide = as_uint4(v), nan = (wide >> 16 & 0x8000) | (wide >> 13 & 0x7fff);
    return select(bits, convert_ushort4(nan), convert_short4(isnan(v)));
}
float4 from_bits(ushort4 bits) {
    const float4 v = vload_half4(0, (const half *)&bits);
    const uint4 wide = convert_uint4(bits), nan = (wide & 0x8000) << 16 | 0x7f800000 | wide << 13;
    return select(v, as_float4(nan), isnan(v));
}
% elif dtype.name == "float32"
#define to_bits as_uint4
#define from_bits as_float4
% else
#define to_bits convert_{{ bits_type }}4
#define from_bits(v) convert_{{ "int" if dtype.kind == "i" else "uint" }}4(as_{{ dtype | c_type }}4(v))
% endif
