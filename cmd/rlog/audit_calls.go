package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"rlog/audit"
	"rlog/internal/cmdline"
	"rlog/recorder/review"
)

func callInspector(c *cli.Context) (_ audit.Inspector, err error) {
	inspector := new(review.Inspector)
	if inspector.Policies, err = parseEach(c, "policy", readToolPolicy); err != nil {
		return nil, err
	} else if len(inspector.Policies) == 0 && c.IsSet("values") {
		return nil, cmdline.Usagef(c, "--values goes with --policy")
	} else if len(inspector.Policies) == 0 {
		return inspector, nil
	}
	if inspector.Values, err = openValues(c.StringSlice("values"), c.Args().Slice()); err != nil {
		return nil, err
	}
	context.AfterFunc(c.Context, inspector.Values.Close)
	return inspector, nil
}
