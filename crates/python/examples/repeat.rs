//! `repeat MODEL INPUTS COUNT` runs a loaded model again and again, and prints the median seconds and the outputs' digest.

use std::{env, path::Path, time::Instant};

use npuscope_core::{
    Model, RunOptions, Settings,
    ledger::Hasher,
    tensor::{TensorFile, bind},
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, inputs, count] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("give a model, a file of inputs and a count".into());
    };
    let (options, settings) = (RunOptions::default(), Settings::default());
    let model = Model::load(Path::new(model), &settings)?;
    let specs = model.inputs()?;
    let tensors = bind(&specs, &[TensorFile::open(Path::new(inputs))?])?;
    let inputs: Vec<_> = specs.into_iter().map(|spec| spec.name).zip(tensors).collect();
    let run = || model.run(Some(inputs.clone()), &options, &settings);

    let mut hasher = Hasher::default();
    for (_, tensor) in run()?.outputs.ok_or("the run did not finish")? {
        hasher.update(&tensor.data);
    }
    let mut seconds = Vec::new();
    for _ in 0..count.parse()? {
        let start = Instant::now();
        run()?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("{} {}", seconds[seconds.len() / 2], hasher.finish());
    Ok(())
}
