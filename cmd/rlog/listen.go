package main

import (
	"net"

	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/web/httpserver"
)

func tlsFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "tls-cert", Usage: "serve HTTPS with the certificate chain in the PEM `FILE`"},
		&cli.StringFlag{Name: "tls-key", Usage: "the certificate's key, in the PEM `FILE`"},
		&cli.BoolFlag{
			Name:  "behind-tls-proxy",
			Usage: "allow plain HTTP beyond loopback, because a proxy in front terminates TLS",
		},
	}
}

// listenSecurely listens on --listen as tlsFlags say.
func listenSecurely(c *cli.Context) (_ net.Listener, url string, _ error) {
	listener, err := cmdline.Listen(c)
	if err != nil {
		return nil, "", err
	}
	security := httpserver.Security{
		CertFile:    c.String("tls-cert"),
		KeyFile:     c.String("tls-key"),
		BehindProxy: c.Bool("behind-tls-proxy"),
	}
	return security.Secure(listener)
}
