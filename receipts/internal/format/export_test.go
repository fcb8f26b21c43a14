package format

import "rlog/receipts/rawjson"

func inDialect(d *dialect, text []byte) (string, error) {
	object, finding := rawjson.Parse(append(append([]byte(`{"":`), text...), '}'))
	if finding != nil {
		return "", finding
	}
	w := new(Writer).start(d).value(object[0].Value)
	if w.finding != nil {
		return "", w.finding
	}
	return string(w.text), nil
}

// CheckedCanonical returns the form of a value that checking uses, where signing uses Canonical.
func CheckedCanonical(text []byte) (string, error) { return inDialect(rfc8785, text) }

// PythonJSON returns a value as Python writes it.
func PythonJSON(text []byte) (string, error) { return inDialect(pythonJSON, text) }

// JavaScriptJSON returns a value as protect-mcp writes it.
func JavaScriptJSON(text []byte) (string, error) { return inDialect(javaScriptJSON, text) }
