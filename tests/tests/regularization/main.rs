//! The regularizers, through their public API.

mod averaging;
mod constraints;
mod dropout;
mod early_stopping;
mod fused;
mod learner;
mod models;
mod optimizers;
mod path;
mod penalties;
mod proximal_steps;
