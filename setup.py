"""One description of the package for both colcon and pip."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "hidden_support_ros"
MANIFEST = ElementTree.parse(Path(__file__).with_name("package.xml"))

EVALUATE = ["matplotlib", "mujoco", "open3d"]
TRAIN = ["tensorboard"]
CLUSTER = ["ray"]
CHECK = [
    "build",
    "hypothesis",
    "import-linter",
    "mypy>=1.14",
    "pytest>=7",
    "ruff",
    "types-PyYAML",
    "types-tqdm",
]


def files(pattern: str) -> list[str]:
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=" AND ".join(entry.text for entry in MANIFEST.findall("license")),
    python_requires=">=3.10",  # rclpy is built for its distribution's Python, and this is Humble's
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["models/*.safetensors", "models/*.json", "models/objects/*.npz", "models/**/*.md"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", files("config/*")),
        (f"share/{NAME}/launch", files("launch/*.launch.py")),
        # Not entry points: those would be tied to colcon's Python and miss a virtual environment.
        (f"lib/{NAME}", files("scripts/nodes/*")),
    ],
    entry_points={"console_scripts": [f"hidden-support = {NAME}.cli.main:main"]},
    # A ROS 2 environment sees Ubuntu's own Python packages, and pip keeps any that is allowed here.
    install_requires=[
        "coverage>=7.6.1",  # Numba imports it if it is there, and fails on an older one
        "fast-simplification",
        "lxml",
        "mapbox-earcut",
        "mcap",
        "numba",
        "numpy>=1.26",
        "pillow>=10.1",
        "pybullet",
        "pycollada",
        "pydantic>=2",
        "pyyaml",
        "rosbags>=0.11",
        "safetensors",
        "scipy>=1.11",
        "torch",
        "tqdm",
        "trimesh",
        "yourdfpy",
    ],
    extras_require={
        "evaluate": EVALUATE,
        "scan": ["open3d"],
        "train": TRAIN,
        "cluster": CLUSTER,
        "dev": EVALUATE + TRAIN + CLUSTER + CHECK,
        "test": ["hypothesis", "pytest"],  # colcon test picks pytest by this
    },
)
