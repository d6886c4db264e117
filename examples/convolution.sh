#!/bin/sh
# Builds convolution.c with the SDK that `npuscope compile` shows it, and runs the result. See docs/sandbox.md.
set -e
sdk=$VIVANTE_SDK_DIR
cc "$(dirname "$0")/convolution.c" -I"$sdk/include" -I"$sdk/include/ovxlib" -L"$sdk/lib" -lovxlib -lOpenVX \
    -o "$TMPDIR/convolution"
"$TMPDIR/convolution"
