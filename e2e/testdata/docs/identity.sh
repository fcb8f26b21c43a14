# shellcheck shell=bash
scene
next 'contoso identity' 'by a scan of every entry'
next 'which its identity key granted' HOLDS
next 'has the approver key'
next 'disowned by contoso'
next 'anyone may fetch' "knows the ends of contoso's keys as of"
