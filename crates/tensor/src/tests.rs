use super::*;

fn spec(name: &str, dtype: Dtype, shape: &[usize]) -> TensorSpec {
    TensorSpec { name: name.into(), dtype, shape: shape.into() }
}

fn saved(format: FileFormat, tensors: &Tensors) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(format, tensors, &mut bytes).unwrap();
    bytes
}

fn npy_file(header: &str, data: &[u8]) -> TensorFile {
    let bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat();
    TensorFile::from_bytes("a.npy", bytes).unwrap()
}

fn rounded(dtype: Dtype, values: &[f32]) -> Vec<f32> {
    Tensor::from_f32(dtype, &[values.len()], values).to_f32()
}

#[test]
fn narrow_floats_round_to_nearest_even() {
    let largest = [(Dtype::F8E3M4, 15.5), (Dtype::F8E4M3, 240.0), (Dtype::F8E4M3Fn, 448.0), (Dtype::F8E5M2, 57344.0)];
    for (dtype, largest) in largest.into_iter().chain([(Dtype::F16, 65504.0), (Dtype::Bf16, 3.389_531_4e38)]) {
        let codes =
            (0..1u32 << (8 * dtype.size() - 1)).flat_map(|code| code.to_le_bytes().into_iter().take(dtype.size()));
        let mut values = Tensor { dtype, shape: vec![], data: codes.collect::<Vec<_>>()[..].into() }.to_f32();
        values.retain(|value| value.is_finite());
        assert_eq!(values.last(), Some(&largest));
        for (code, &[low, high]) in values.array_windows().enumerate().step_by(if dtype.size() == 1 { 1 } else { 37 }) {
            let middle = low + (high - low) / 2.0;
            let tie = if code % 2 == 0 { low } else { high };
            let probes = [low, middle.next_down(), middle, middle.next_up(), -high].repeat(2);
            assert_eq!(rounded(dtype, &probes), [low, low, tie, high, -high].repeat(2), "{dtype} {code}");
        }
        assert!(rounded(dtype, &[f32::NAN])[0].is_nan() && !rounded(dtype, &[f32::MAX])[0].is_finite());
    }
}

#[test]
fn integers_saturate() {
    assert_eq!(rounded(Dtype::I8, &[0.5, 1.5, -300.0, 300.0, f32::NAN]), [0.0, 2.0, -128.0, 127.0, 0.0]);
}

#[test]
fn what_is_written_binds_back() {
    let specs =
        [spec("a/b:0", Dtype::Bf16, &[3, 100_000]), spec("n", Dtype::I64, &[]), spec("e", Dtype::F8E3M4, &[0, 2])];
    let inputs = seeded(&specs, 1).unwrap();
    let tensors = specs.iter().map(|spec| spec.name.clone()).zip(inputs.clone()).collect();
    for format in [FileFormat::Npz, FileFormat::Safetensors] {
        assert_eq!(bind(&specs, &[TensorFile::from_bytes("f", saved(format, &tensors)).unwrap()]).unwrap(), inputs);
    }
    assert_eq!(conform(&specs, tensors).unwrap(), inputs);
    assert_ne!(seeded(&specs, 2).unwrap(), inputs);
}

#[test]
fn transposed_and_big_endian_arrays_keep_their_values() {
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
    let file = npy_file(header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]);
    assert_eq!(bind(&[spec("x", Dtype::I16, &[2, 3])], &[file]).unwrap()[0].to_f32(), [1., 2., 3., 4., 5., 6.]);
}

#[test]
fn a_mismatch_shows_what_was_expected() {
    let file = npy_file("{'descr': '<f8', 'fortran_order': False, 'shape': (1,), }", &[0; 8]);
    let error = bind(&[spec("a", Dtype::F32, &[1]), spec("b", Dtype::U8, &[2])], &[file]).unwrap_err().to_string();
    assert!(error.contains("a is float64[1], expected float32[1]\n  b is missing"), "{error}");
    assert!(error.ends_with("b uint8[2]"), "{error}");
}

#[test]
fn the_error_is_relative_to_the_largest_expected_value() {
    let error = |actual: &[f32], expected: &[f32]| {
        compare(&Tensor::from_f32(Dtype::F16, &[3], actual), &Tensor::from_f32(Dtype::F64, &[3], expected)).error()
    };
    assert_eq!(error(&[1.0, -8.0, f32::NAN], &[3.0, -8.0, f32::NAN]), 0.25);
    assert_eq!(error(&[1.0, f32::INFINITY, 0.0], &[1.0, f32::INFINITY, 0.0]), 0.0);
    assert_eq!(error(&[1.0, f32::NAN, 0.0], &[1.0, 2.0, 0.0]), f64::INFINITY);
}

#[test]
fn a_changed_npz_never_gives_other_values() {
    let tensors = vec![("x".to_owned(), Tensor::from_f32(Dtype::F32, &[2, 2], &[1.0, 2.0, 3.0, 4.0]))];
    for format in [FileFormat::Npz, FileFormat::Npy, FileFormat::Safetensors] {
        let original = saved(format, &tensors);
        for place in 0..original.len() {
            assert!(TensorFile::from_bytes("f", original[..place].to_vec()).is_err());
            for flip in [1, 8, 0xff] {
                let mut bytes = original.clone();
                bytes[place] ^= flip;
                if let (Ok(read), FileFormat::Npz) =
                    (TensorFile::from_bytes("f", bytes).and_then(|file| file.read_all()), format)
                {
                    assert!(read.iter().all(|(_, tensor)| *tensor == tensors[0].1), "{place}");
                }
            }
        }
    }
}

#[test]
fn the_range_leaves_out_what_is_not_finite() {
    let tensor = Tensor::from_f32(Dtype::Bf16, &[5], &[-1.0, f32::NAN, -4.0, f32::INFINITY, 2.0]);
    assert_eq!(ValueRange::of(&tensor), ValueRange { min: -4.0, max: 2.0, non_finite: 2 });
}
