# shellcheck shell=bash
scene
next 'fingerprint of it all' 'signed by contoso' HOLDS
next 'https://log.example/verify#proof1.'
