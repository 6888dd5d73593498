"""The C and C++ library inside the installed package, used as the manual describes."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from peers import report_missing_peer

import somite
from somite.cli import main

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/c.md").read_text(encoding="utf-8")
C_PROGRAM = re.search(r"```c\n(.*?)```", PAGE, re.DOTALL)[1]
C_COMMANDS, R_COMMANDS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def locations(capsys, tmp_path, monkeypatch):
    """The paths that the flags print. The test runs in an empty directory."""
    monkeypatch.chdir(tmp_path)
    paths = {}
    for flag in ("--cmake-dir", "--include-dir", "--library-path"):
        with pytest.raises(SystemExit, match="0"):
            main([flag])
        paths[flag] = Path(capsys.readouterr().out.removesuffix("\n"))
    if not paths["--include-dir"].exists():
        report_missing_peer("somite was not installed by pip")
    return paths


def run_shell(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_c_program_output(output):
    colors = np.float32([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1]])
    expected = somite.SOM((4, 4), grid="hex").fit(colors)
    assert_array_equal(somite.load("colors-c.som").codebook_, expected.codebook_)
    assert output.endswith(f"red is at unit {expected.predict([[0.9, 0.1, 0]])[0]}\n")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_python_module_uses_the_packaged_library(locations):
    mapped = set(re.findall(r"/.*/libsomite\.so.*", Path("/proc/self/maps").read_text()))
    assert mapped == {str(locations["--library-path"].resolve())}


@pytest.mark.usefixtures("locations")
def test_c_example_gives_the_same_map_as_python():
    Path("colors.c").write_text(C_PROGRAM, encoding="utf-8")
    check_c_program_output(run_shell(C_COMMANDS))


def test_c_only_cmake_project_finds_the_package(locations):
    Path("colors.c").write_text(C_PROGRAM, encoding="utf-8")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(colors LANGUAGES C)
        find_package(somite REQUIRED)
        add_executable(colors colors.c)
        target_link_libraries(colors PRIVATE somite::somite)
    """)
    configure = f"cmake -B build -Dsomite_DIR='{locations['--cmake-dir']}'"
    check_c_program_output(run_shell(f"{configure}; cmake --build build; build/colors"))


class Cell(ctypes.Structure):
    _fields_ = (
        ("text", ctypes.c_char_p),
        ("values", ctypes.POINTER(ctypes.c_double)),
        ("value_count", ctypes.c_int64),
    )


def test_c_api_encodes_a_mixed_table_by_the_saved_columns(locations):
    pa = pytest.importorskip("pyarrow")
    table = pa.table(
        {
            "size": [1.0, 2.0, 3.0, 4.0],
            "couleur": ["blé", "rouge", "blé", "rouge"],
            "history": pa.array([[0.0], [1.0], [2.0], [3.0]], pa.list_(pa.float64(), 1)),
        }
    )
    somite.SOM((2, 2)).fit(table).save("mixed.som")
    library, size = ctypes.CDLL(locations["--library-path"]), ctypes.c_int64
    som, name, row = ctypes.c_void_p(), ctypes.c_char_p(), (ctypes.c_double * 4)()
    assert library.somite_load(b"mixed.som", ctypes.byref(som)) == 0
    assert library.somite_get_feature_name(som, size(1), ctypes.byref(name)) == 0
    assert name.value == b"couleur"
    number = Cell(None, ctypes.pointer(ctypes.c_double(2.5)), 1)
    for level, indicators in {"blé": [1, 0], "vert": [np.nan, np.nan]}.items():
        cells = (Cell * 3)(number, Cell(level.encode()), number)
        assert library.somite_encode_row(som, cells, size(3), row, size(4)) == 0
        assert_array_equal(row, [2.5, *indicators, 2.5])
    library.somite_free(som)


@pytest.mark.usefixtures("locations")
def test_r_example_gives_the_same_clusters_as_python():
    if not shutil.which("Rscript"):
        report_missing_peer("R is not installed")
    shutil.copytree(ROOT / "cpp/examples/r", ".", dirs_exist_ok=True)
    run_shell(R_COMMANDS)
    table = np.loadtxt("iris.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2, 3, 5))
    X, clusters = table[:, :4], table[:, 4] - 1
    expected = somite.SOM((6, 8), grid="hex").fit(X).fit_clusters(X, 3)
    assert_array_equal(clusters, expected.predict_cluster(X))
    assert_array_equal(somite.load("iris.som").codebook_, expected.codebook_)
    # The first 50 flowers are setosa, which is far from the other species.
    assert_array_equal(clusters == clusters[0], np.arange(150) < 50)


@pytest.mark.parametrize(("version", "is_accepted"), [("3.3", False), ("3.4", True), ("5.0", True)])
@pytest.mark.posix
def test_build_uses_the_eigen_in_the_given_directory(tmp_path, version, is_accepted):
    (tmp_path / "Eigen3Config.cmake").write_text("add_library(Eigen3::Eigen INTERFACE IMPORTED)")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(consumer LANGUAGES NONE)
        include(CMakePackageConfigHelpers)
        write_basic_package_version_file(${{CMAKE_SOURCE_DIR}}/Eigen3ConfigVersion.cmake
          VERSION {version} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
        set(Eigen3_DIR ${{CMAKE_SOURCE_DIR}} CACHE PATH "")
        set(FETCHCONTENT_FULLY_DISCONNECTED ON)
        set(CMAKE_DISABLE_FIND_PACKAGE_Python ON)
        file(WRITE ${{CMAKE_SOURCE_DIR}}/FindThreads.cmake "")  # The real one needs a compiler.
        set(CMAKE_MODULE_PATH ${{CMAKE_SOURCE_DIR}})
        include("{(ROOT / "cmake/dependencies.cmake").as_posix()}")
        get_target_property(target somite_Eigen3 INTERFACE_LINK_LIBRARIES)
        message(STATUS "${{target}} in ${{Eigen3_DIR}}")
    """)
    output = run_shell(f"cmake -S '{tmp_path}' -B '{tmp_path}/build'")
    assert (f"Eigen3::Eigen in {tmp_path.as_posix()}\n" in output) == is_accepted
