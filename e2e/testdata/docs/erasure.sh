# shellcheck shell=bash
scene
next 'would erase' 'erased the values of 1 receipt'
