name: tensorlab
channels:
  - conda-forge
dependencies:
  - python=3.14
  - numpy>=2
  - pyopencl>=2026.1
  - pocl-cpu
  - ocl-icd-system  # finds the machine's own GPU driver; Linux only, so drop it elsewhere
  - matplotlib-base
  - pillow
  - jupyterlab>=4.4
  - ipywidgets>=8.1
  - anywidget
  - nbconvert-core
  - cairosvg
  - cloudpickle
  - psutil
  - filelock
  - latex2mathml
  - jinja2
  - lazy-loader
  - ml_dtypes
  - safetensors
  - onnx
  - huggingface_hub
  - pip
  # Tests and checks
  - pytest
  - pytest-xdist
  - nbval
  - hypothesis
  - selenium
  - scikit-image  # its sample photographs
  # Missing from conda-forge, or older there
  - pip:
      - tflite
      - loky>=3.7
      - import-linter
      - mypy>=2
      - ruff>=0.17
