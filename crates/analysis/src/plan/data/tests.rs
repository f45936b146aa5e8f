use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::size::{GIB, KIB, MIB, grouped};

fn read(arguments: &[&str]) -> String {
    match parse(arguments) {
        Ok(items) => items.iter().map(Item::to_string).collect::<Vec<_>>().join(" + "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn reads_data_as_people_type_it_quoted_or_not() {
    for (text, meaning) in [
        ("25 x f64[141918208]", "25 x f64[141918208]"),
        ("25xF64[141918208]", "25 x f64[141918208]"),
        ("25 × double[141_918_208]", "25 x f64[141918208]"),
        ("'25*f64[141918208]'", "25 x f64[141918208]"),
        ("f64[141918208] x 25", "25 x f64[141918208]"),
        ("25 arrays of 141,918,208 doubles", "25 x f64[141918208]"),
        ("25 arrays of f64[141918208]", "25 x f64[141918208]"),
        ("25 x 141918208 doubles", "f64[25,141918208]"),
        ("25*141918208*sizeof(double)", "f64[3547955200]"),
        ("24G", "24GiB"),
        ("31gb", "31GB"),
        ("4Gb", "4GB"),
        ("48Gi", "48GiB"),
        ("11171MiB", "11171MiB"),
        ("64 gigs", "64GiB"),
        ("1.5 TB", "1500GB"),
        ("16,945,512,448", "16548352KiB"),
        ("1e9", "1GB"),
        ("4096B", "4KiB"),
        ("2^30 bytes", "1GiB"),
        ("1<<30", "1GiB"),
        ("2M", "2MiB"),
        ("2M floats", "f32[2000000]"),
        ("2Mi x float", "f32[2097152]"),
        ("2Mx4 half", "f16[2000000,4]"),
        ("7b bf16", "bf16[7000000000]"),
        ("1.1B params in torch.bfloat16", "bf16[1100000000]"),
        ("fp16 7 billion", "f16[7000000000]"),
        ("int4[70b]", "int4[70000000000]"),
        ("1e9 x complex64", "complex64[1000000000]"),
        ("4*10**8 double", "f64[400000000]"),
        ("400^3 x f32", "f32[400,400,400]"),
        ("f32[400^3]", "f32[400,400,400]"),
        ("1024x1024x1023 float", "f32[1024,1024,1023]"),
        ("(1000, 1000000) np.float32", "f32[1000,1000000]"),
        ("3 x (1000,) np.float", "3 x f64[1000]"),
        ("f32[4096,128,3]", "f32[4096,128,3]"),
        ("f32[128,256,256]", "f32[128,256,256]"),
        ("f32[1,000, 1,000,000]", "f32[1000,1000000]"),
        ("unsigned long long[10][20]", "uint64[10,20]"),
        ("1e6 uint8_t", "uint8[1000000]"),
        ("8 x 9GB", "8 x 9GB"),
        ("f64[141, 918, 208]", "f64[141, 918, 208]"),
        ("f32[3,299,299]", "f32[3,299,299]"),
        ("f32[4096,197,768]", "f32[4096,197,768]"),
        ("1e9 integer*4", "int32[1000000000]"),
        ("REAL*8(1000, 20)", "f64[1000,20]"),
        ("1e9 x 4B", "4GB"),
        ("9GB x 8", "8 x 9GB"),
        ("4 x 1000000000", "4 x 1GB"),
        ("1.5 x 8G", "12GiB"),
        ("1e9 x 8 bytes", "8GB"),
        ("1e6 x f32[3]", "f32[1000000,3]"),
        ("9GB + 7b fp16, 2 x 1G", "9GB + f16[7000000000] + 2 x 1GiB"),
        ("9GB f32[8] 2GB", "9GB + f32[8] + 2GB"),
    ] {
        assert_eq!(read(&[text]), meaning, "{text}");
        assert_eq!(read(&text.split(' ').collect::<Vec<_>>()), meaning, "{text}, unquoted");
    }
}

#[test]
fn separate_arguments_add_up() {
    assert_eq!(read(&["1G", "f32[8]", "7b fp16", "1000000"]), "1GiB + f32[8] + f16[7000000000] + 1MB");
    assert_eq!(read(&["9GB", "fp16 7b"]), "9GB + f16[7000000000]");
    assert_eq!(read(&["1G", "fp16 7b"]), "1GiB + f16[7000000000]");
}

#[test]
fn names_what_is_wrong() {
    for (text, cause) in [
        ("", "no data"),
        ("7b", "7b is ambiguous"),
        ("8x7b", "7b is ambiguous"),
        ("400^3", "has no type"),
        ("1024x1024", "has no type"),
        ("(1000, 1000)", "has no type"),
        ("2 million", "has no type"),
        ("f32", "no number of elements"),
        ("flaot[10]", "the nearest is float"),
        ("4 GHz", "not a type or a unit"),
        ("f8[10]", "f64 (NumPy's f8) or fp8"),
        ("1,5 GB", "comma"),
        ("1,5b fp16", "comma"),
        ("f32[1,024,1,024]", "comma"),
        ("141.918.208 doubles", "not a number"),
        ("1.5 floats", "whole number"),
        ("1.000 x f32[1000]", "point in"),
        ("f64[141,918,208]", "141918208 for one number, or 141, 918, 208 for a shape"),
        ("f32[1,500, 20]", "1500 for one number"),
        ("f32[20, 1,500]", "1500 for one number"),
        ("f32[262,144]", "ambiguous"),
        ("16 945 512 448", "stands alone"),
        ("25 9GB", "stands alone"),
        ("-1G", "negative"),
        ("0", "zero"),
        ("f32[0, 5]", "zero"),
        ("f32[10", "stops short"),
        ("25 x", "stops short"),
        ("f32[]", "did not expect"),
        ("1GB x 2GB", "two sizes"),
        ("4GB x f32", "is a size"),
        ("2^0.5", "exponent"),
        ("f64[1e18, 1e18]", "too large"),
        ("f64[1e9, 1e9, 1e9]", "too large"),
        ("1e999", "too large"),
        ("99999999999 TB", "too large"),
        ("1P + 1P", "too large"),
    ] {
        assert!(parse(&[text]).is_err() && read(&[text]).contains(cause), "{text}: {}", read(&[text]));
    }
    assert!(matches!(parse(&["25", "9GB"]), Err(DataError::StrayNumber(_))));
    assert_eq!(parse(&["1G+".repeat(MAX_TEXT)]), Err(DataError::TooLong));
}

#[test]
fn rounds_as_the_driver_does() {
    let taken = |text| rounded(&parse(&[text]).unwrap(), BLOCK);
    assert_eq!(taken("4 bytes"), 2 * MIB);
    assert_eq!(taken("40G"), 40 * GIB);
    assert_eq!(taken("25 x f64[141918208]"), 25 * 1084 * MIB);
    assert_eq!(taken("100 x 1025KiB"), 200 * MIB);
    assert_eq!(taken("100 x 768KiB"), 100 * MIB);
    assert_eq!(taken("4KiB + 8KiB + 3 x 1KiB"), 2048 * KIB);
}

fn items() -> impl Strategy<Value = Item> {
    let typed = (1..500_u64, prop::collection::vec(1..1500_u64, 1..4), 0..element::ALL.len())
        .prop_map(|(count, shape, index)| Item::new(count, shape, Some(&element::ALL[index])));
    let sized =
        (1..500_u64, 1..1_u64 << 20, 0..20).prop_map(|(count, n, shift)| Item::new(count, vec![n << shift], None));
    prop_oneof![typed, sized].prop_filter_map("small enough to add", |item| item.filter(|i| i.bytes() < MAX_BYTES / 4))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn reads_back_what_it_writes(items in prop::collection::vec(items(), 1..4)) {
        let written: Vec<String> = items.iter().map(Item::to_string).collect();
        prop_assert_eq!(&parse(&written).unwrap(), &items);
        prop_assert_eq!(&parse(&[written.join(" + ")]).unwrap(), &items);
    }

    #[test]
    fn spelling_does_not_change_the_bytes(count in 1..100_u64, rows in 1..100_000_u64, columns in 1..100_000_u64) {
        for text in [
            format!("{count} x f32[{rows}, {columns}]"),
            format!(" {count}×FLOAT[ {rows} ,\u{a0}{columns} ] "),
            format!("{count} x ({rows}, {columns}) torch.float32"),
            format!("{count}x{rows}x{columns} floats"),
            format!("{count} arrays of {} floats", grouped(rows * columns)),
            format!("{count}*{rows}*{columns}*4"),
        ] {
            prop_assert_eq!(parse(&[&text]).unwrap()[0].bytes(), count * rows * columns * 4, "{}", text);
        }
    }

    #[test]
    fn rounding_adds_less_than_a_block_to_each_allocation(item in items()) {
        let taken = rounded(std::slice::from_ref(&item), BLOCK);
        prop_assert!(taken.is_multiple_of(BLOCK) && (item.bytes()..item.bytes() + item.count * BLOCK).contains(&taken));
    }

    #[test]
    fn any_text_is_refused_or_within_the_limit(
        words in prop::collection::vec(
            "[0-9]{1,20}|[x*^,.+e\\[\\]() ]|f64|int4|GB|b|k|<<|arrays|bytes|sizeof\\(|\\PC", 0..12),
    ) {
        for items in [parse(&words), parse(&[words.concat()])].into_iter().flatten() {
            prop_assert!((1..=MAX_BYTES).contains(&items.iter().map(Item::bytes).sum()));
        }
    }
}
