package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/services"
	"rlog/internal/tiles"
	"rlog/internal/words"
)

// A cost is what a cluster spends on one receipt.
type cost struct {
	rate float64
	// The processor time of each part, in seconds.
	fronts, mysql, store float64
	// The bytes that are stored, and the objects that hold those of the bucket.
	index, private, bucket, objects float64
	// frontPeak is the most memory that a front end has held.
	frontPeak int64
}

// measure returns what work costs for each of count receipts, on a log that is all but empty.
func (s *clusterSite) measure(count int, work func() error) (c cost) {
	s.do(func() error {
		used := func() [3]time.Duration {
			return [...]time.Duration{
				procs.ProcessorTime(s.server.PID()) + procs.ProcessorTime(s.second.PID()),
				procs.ProcessorTime(s.services.MySQL.PID()), procs.ProcessorTime(s.services.S3.PID()),
			}
		}
		before := used()
		started := time.Now()
		if err := work(); err != nil {
			return err
		}
		took := time.Since(started)
		after := used()
		n := float64(count)
		c.rate = perSecond(count, took)
		c.frontPeak = max(s.server.PeakBytes(), s.second.PeakBytes())
		for i, part := range []*float64{&c.fronts, &c.mysql, &c.store} {
			*part = (after[i] - before[i]).Seconds() / n
		}
		objects, err := s.objects(2 * count / tiles.Width)
		for _, size := range objects {
			c.bucket += float64(size) / n
			c.objects += 1 / n
		}
		for table, bytes := range map[string]*float64{"rlog_index": &c.index, "rlog_private": &c.private} {
			file, missing := os.Stat(filepath.Join(s.services.MySQL.Dir(), "data", s.settings.MySQL.Database,
				table+".ibd"))
			err = errors.Join(err, missing)
			if missing == nil {
				*bytes = float64(file.Size()) / n
			}
		}
		return err
	})
	return c
}

// objects lists the log's objects, of which there must be at least so many. SeaweedFS has been seen
// to cut a listing short.
func (s *clusterSite) objects(least int) (objects map[string]int64, err error) {
	for range 5 {
		if objects, err = services.Objects(context.Background(), s.settings); err != nil || len(objects) >= least {
			return objects, err
		}
		time.Sleep(time.Second)
	}
	return nil, fmt.Errorf("the bucket lists %d objects, and the tree needs %d", len(objects), least)
}

func printSizing(leaves, kept cost, receiptBytes int) {
	const billion = 1e9
	table("Cost", "A leaf, measured", fmt.Sprintf("A kept receipt of %d bytes, measured", receiptBytes),
		"A billion leaves, extrapolated", "A billion kept, extrapolated")
	line := func(name string, of func(cost) float64, one, all func(float64) string) {
		row(name, one(of(leaves)), one(of(kept)), all(of(leaves)*billion), all(of(kept)*billion))
	}
	scaled := func(format string, unit float64) func(float64) string {
		return func(value float64) string { return fmt.Sprintf(format, value/unit) }
	}
	whole := func(name string, unit float64) func(float64) string {
		return func(value float64) string { return words.Number(int(value/unit+0.5)) + " " + name }
	}
	bytes := whole("B", 1)
	gigabytes := whole("GB", 1e9)
	micros := scaled("%.1f µs", 1e-6)
	hours := scaled("%.1f core-hours", 3600)
	line("Bucket", func(c cost) float64 { return c.bucket }, bytes, gigabytes)
	line("Objects, each written once", func(c cost) float64 { return c.objects }, scaled("%.4f", 1),
		scaled("%.1f million", 1e6))
	line("MySQL's file of the index", func(c cost) float64 { return c.index }, bytes, gigabytes)
	line("MySQL's file of the private table", func(c cost) float64 { return c.private }, bytes, gigabytes)
	line("Processor, front ends", func(c cost) float64 { return c.fronts }, micros, hours)
	line("Processor, MySQL", func(c cost) float64 { return c.mysql }, micros, hours)
	line("Processor, SeaweedFS", func(c cost) float64 { return c.store }, micros, hours)
	fmt.Printf("\nA front end held at most %s with leaves, and %s with kept receipts.\n", megabytes(leaves.frontPeak),
		megabytes(kept.frontPeak))
}
