//! Building trees.

use burn_losses::Branch::{Class, Node};
use burn_losses::{Branch, Tree};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

fn depths(tree: &Tree) -> Vec<usize> {
    (0..tree.classes()).map(|class| tree.depth(class)).collect()
}

#[test]
fn a_balanced_tree_has_depths_within_one() {
    for classes in 1..=33usize {
        let depths = depths(&Tree::balanced(classes).unwrap());
        let (least, most) =
            (classes.ilog2() as usize, classes.next_power_of_two().ilog2() as usize);
        assert_eq!((depths.iter().min(), depths.iter().max()), (Some(&least), Some(&most)));
    }
    assert!(
        Tree::balanced(0).is_err()
            && Tree::balanced(usize::MAX).is_err()
            && Tree::huffman(&[]).is_err()
    );
}

#[test]
fn huffman_gives_the_known_code_lengths() {
    let depths = |counts: &[u64]| depths(&Tree::huffman(counts).unwrap());
    assert_eq!(depths(&[45, 13, 12, 16, 9, 5]), [1, 3, 3, 3, 4, 4]);
    assert_eq!(depths(&[1, 2, 4, 8, 16]), [4, 4, 3, 2, 1]);
    assert_eq!(depths(&[0; 64]), [6; 64]);
    assert_eq!(depths(&[u64::MAX; 4]), [2; 4]);
}

#[test]
fn clustering_puts_each_group_in_a_subtree() {
    let corners = [[0.0, 0.0], [9.0, 0.0], [0.0, 5.0], [9.0, 5.0]];
    let mut rng = StdRng::seed_from_u64(0);
    let vectors: Vec<_> =
        (0..40).flat_map(|class| corners[class % 4]).map(|x| x + rng.random::<f32>()).collect();
    let tree = Tree::clustered(&[3; 40], &vectors).unwrap();

    fn groups(tree: &Tree, branch: Branch) -> Vec<u32> {
        match branch {
            Class(class) => vec![class % 4],
            Node(node) => {
                tree.nodes()[node as usize].iter().flat_map(|&side| groups(tree, side)).collect()
            }
        }
    }
    for node in 3..7 {
        let found = groups(&tree, Node(node));
        assert_eq!(found, [found[0]; 10]);
    }
}

#[test]
fn clustering_copes_with_equal_vectors_and_skewed_counts() {
    assert_eq!(depths(&Tree::clustered(&[0; 64], &[0.0; 64]).unwrap()), [6; 64]);
    assert_eq!(depths(&Tree::clustered(&[7], &[1.0]).unwrap()), [0]);
    let mut counts = [1; 65];
    counts[0] = u64::MAX;
    assert_eq!(depths(&Tree::clustered(&counts, &[0.0; 65]).unwrap())[..3], [1, 7, 7]);
    for vectors in [&[][..], &[1.0; 3], &[1.0, f32::NAN]] {
        assert!(Tree::clustered(&[1, 1], vectors).unwrap_err().to_string().contains("vectors"));
    }
}

#[test]
fn what_is_no_tree_is_refused() {
    let faults = [
        (vec![[Class(0), Class(0)]], "Class(0)"),
        (vec![[Class(0), Class(2)]], "Class(2)"),
        (vec![[Class(0), Node(0)]], "Node(0)"),
        (vec![[Class(0), Node(1)], [Class(1), Node(1)]], "Node(1)"),
        (vec![[Class(0), Class(1)], [Class(2), Node(1)]], "reaches"),
    ];
    for (nodes, cause) in faults {
        let error = Tree::from_nodes(nodes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_truncated_or_scrambled_tree_file_is_an_error_or_a_whole_tree() {
    let tree = Tree::huffman(&[5, 1, 0, 9, 3, 3, 7]).unwrap();
    let saved = serde_json::to_vec(&tree).unwrap();
    assert_eq!(serde_json::from_slice::<Tree>(&saved).unwrap(), tree);
    assert!(
        (0..saved.len()).all(|length| serde_json::from_slice::<Tree>(&saved[..length]).is_err())
    );
    let mut rng = StdRng::seed_from_u64(0);
    for _ in 0..2000 {
        let mut scrambled = saved.clone();
        scrambled.swap(rng.random_range(0..saved.len()), rng.random_range(0..saved.len()));
        if let Ok(tree) = serde_json::from_slice::<Tree>(&scrambled) {
            assert_eq!(
                depths(&tree).iter().map(|&depth| 0.5f64.powi(depth as i32)).sum::<f64>(),
                1.0
            );
        }
    }
}
