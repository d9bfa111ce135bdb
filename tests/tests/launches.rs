//! Kernel launches on wgpu. They are counted for the whole process, so this is one test.
#![cfg(feature = "wgpu")]

use burn::prelude::*;
use burn_formula::kernel_launches;
use burn_losses::*;
use burn_losses_tests::{announce, backend, device, labels, random};

/// The launches of a forward and a backward pass, once fusion has seen them.
fn launches(name: &str, loss: impl Fn(Tensor<2>) -> Tensor<1>) -> usize {
    let scores = random(0, [64, 1000]);
    let pass = || {
        let scores = scores.clone().require_grad();
        let value = loss(scores.clone());
        (scores.grad(&value.backward()), value)
    };
    let [_, kernels] = [(); 2].map(|()| kernel_launches(&device(), pass));
    announce(&format!("{name}: {} launches", kernels.len()));
    println!("{kernels:#?}");
    assert!(!kernels.is_empty());
    kernels.len()
}

#[test]
fn losses_take_few_launches() {
    if backend() != "wgpu" {
        return announce("only wgpu launches kernels");
    }
    let classes = labels(&(0..64).collect::<Vec<_>>());
    let (ours, burns) = (
        CrossEntropyLossConfig::new().init(),
        nn::loss::CrossEntropyLossConfig::new().init(&device()),
    );
    let ours = launches("our cross-entropy", |x| ours.forward(x, classes.clone(), Reduction::Mean));
    let burns = launches("Burn's cross-entropy", |x| burns.forward(x, classes.clone()));

    // Each of these is dozens of tensor operations, which fusion has to merge.
    let tags = random(1, [64, 1000]).greater_scalar(0.5).float();
    let binary = BinaryCrossEntropyLossConfig::new().init();
    let (focal, huber) = (BinaryFocalLossConfig::new().init(), HuberLossConfig::new().init());
    let fused = [
        launches("binary cross-entropy", |x| binary.forward(x, tags.clone(), Reduction::Mean)),
        launches("binary focal", |x| focal.forward(x, tags.clone(), Reduction::Mean)),
        launches("Huber", |x| huber.forward(x, tags.clone(), Reduction::Mean)),
    ];
    assert!(2 * ours <= burns, "{ours} launches against Burn's {burns}");
    assert!(fused.iter().all(|&count| count <= 10), "{fused:?}");
}
