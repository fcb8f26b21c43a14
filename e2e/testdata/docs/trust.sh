# shellcheck shell=bash
scene
sleep 1 # The new witnesses must date their head later.
witness 5 https://w5.example
rlog witness add --log log w5.vkey https://w5.example
rlog witness remove --log log w1.example
rlog witness remove --log log w2.example
next 'renewed 1 of 1' 'under the past policy' HOLDS
