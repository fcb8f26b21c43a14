# shellcheck shell=bash
scene
ln -s log L
next 'would erase' 'erased the values of 1 receipt'
