package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/actorlock/actorlock/bench/internal/locks"
	"github.com/actorlock/actorlock/bench/internal/report"
	"github.com/actorlock/actorlock/bench/rig/redisson/peer"
)

// newReport records what the figures depend on.
func newReport(o *options, server string) *report.Report {
	if o.redis == "" {
		server += " on loopback"
	}
	return &report.Report{
		Machine: machine(), Go: runtime.Version(), Server: server, Modules: modules(o.sections),
		Warmup: o.warmup, Duration: o.duration, Repeats: o.repeats, Sections: o.sections,
	}
}

func machine() string {
	text := fmt.Sprintf("%s/%s, %d CPUs", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpuinfo); model != nil {
		text += " (" + string(model[1]) + ")"
	}
	return text
}

func modules(sections []*report.Section) []string {
	var versions []string
	if build, ok := debug.ReadBuildInfo(); ok {
		peers := regexp.MustCompile(`^github.com/.+/(redsync|redislock|go-redis|rueidis)(/v\d+)?$`)
		for _, module := range build.Deps {
			if name := peers.FindStringSubmatch(module.Path); name != nil {
				versions = append(versions, name[1]+" "+strings.TrimPrefix(module.Version, "v"))
			}
		}
	}
	for _, s := range sections {
		if slices.ContainsFunc(s.Rows, func(r *report.Row) bool { return r.Kind == locks.JavaPeer }) {
			return append(versions, "Redisson "+peer.Version)
		}
	}
	return versions
}
