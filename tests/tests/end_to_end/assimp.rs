//! Marshalling against a real C library.

use rawbuf_tests::{Scratch, packages_folder, succeed};

use super::RAWBUF_WITH_STUBS;

const TWO_MESHES: &str =
    "g quad\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3 4\ng wedge\nv 0 0 2.5\nf 1 2 5\nf 2 3 5\n";

fn listing(one: f32, peak: f32) -> String {
    let [a, b, c, d, top] =
        [[0.0; 3], [one, 0.0, 0.0], [one, one, 0.0], [0.0, one, 0.0], [0.0, 0.0, peak]];
    format!(
        "quad {:?} [Face([0, 1, 2, 3])]\nwedge {:?} [Face([0, 1, 2]), Face([3, 4, 5])]\n",
        [a, b, c, d],
        [a, b, top, b, c, top]
    )
}

#[test]
#[ignore = "needs libassimp-dev 5.2 and valgrind"]
fn meshes_come_out_of_assimp_and_go_back_in() {
    let scratch = Scratch::default();
    scratch.write("in.obj", TWO_MESHES);
    scratch.package(
        "assimp",
        &format!(
            "[[bin]]\nname = 'assimp'\npath = 'assimp.rs'\n{}",
            RAWBUF_WITH_STUBS.replace("'std'", "'derive', 'std'")
        ),
    );
    succeed(scratch.cargo(&packages_folder()).arg("build"));
    let program = packages_folder().join("debug/assimp");
    let valgrind =
        "valgrind -q --error-exitcode=9 --leak-check=full --errors-for-leak-kinds=definite";
    assert_eq!(
        scratch.run(&format!("{valgrind} '{}' in.obj doubled.obj", program.display())),
        listing(1.0, 2.5)
    );
    assert_eq!(
        scratch.run(&format!("'{}' doubled.obj again.obj", program.display())),
        listing(2.0, 5.0)
    );
}
