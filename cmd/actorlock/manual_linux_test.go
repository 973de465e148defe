package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/actorlock/actorlock/cmd/actorlock/internal/exit"
	"github.com/actorlock/actorlock/manager"
)

// script starts a block of the manual in bash, where actorlock is the program.
func (s *site) script(block string) *running {
	self, err := os.Executable()
	require.NoError(s, err)
	bin := s.TempDir()
	require.NoError(s, os.Symlink(self, filepath.Join(bin, "actorlock")))
	cmd := s.bash("-e", "-c", block)
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	cmd.Dir = s.folderOfJobs()
	return s.launch(cmd)
}

// folderOfJobs has the programs that the manual runs. Each says the name of its lock, and ends at a line of input.
func (s *site) folderOfJobs() string {
	dir := s.TempDir()
	job := s.file("#!/bin/sh\necho $ACTORLOCK_NAME; read line\n")
	for _, name := range []string{"report.sh", "backup.sh", "scheduler"} {
		require.NoError(s, os.Symlink(job, filepath.Join(dir, name)))
	}
	return dir
}

// snippets has a test for each block of the manual, under some words that only that block has.
var snippets = map[string]func(s *site, block string){
	"actorlock -h": func(s *site, block string) {
		s.hold(s.service, "order:42", manager.WithNote("checkout"))
		r := s.script(block).says("done")
		rest, err := io.ReadAll(r.stdout)
		require.NoError(s, err)
		assert.Regexp(s, `(?s)order:42.*checkout.*order:42.*checkout.*Usage:`, string(rest))
		r.ends(0)
	},
	"nightly-report": func(s *site, block string) {
		s.script(block).says("nightly-report").tell("end").ends(0)
		s.script(block).ends(exit.NotAcquired)
	},
	"backups": func(s *site, block string) {
		var four []*running
		for range 4 {
			four = append(four, s.script(block).says("backups"))
		}
		fifth := s.script(block)
		s.awaitWaiterFor("backups")
		assert.NotEmpty(s, s.status("backups").Note)
		for _, r := range four {
			r.tell("end").ends(0)
		}
		fifth.says("backups").tell("end").ends(0)
	},
	"ENTRYPOINT": func(s *site, block string) {
		var args []string
		require.NoError(s, json.Unmarshal([]byte(strings.TrimPrefix(block, "ENTRYPOINT")), &args))
		require.Equal(s, "actorlock", args[0])
		container := func() *running {
			cmd := s.program(args[1:]...)
			cmd.Dir = s.folderOfJobs()
			return s.launchFirst("container", cmd)
		}
		active := container().says("scheduler")
		standby := container()
		s.awaitWaiterFor("scheduler")
		active.signal(syscall.SIGTERM)
		active.ends(exit.Signal + int(syscall.SIGTERM))
		standby.says("scheduler").tell("end").ends(0)
	},
	"actorlock watch": func(s *site, block string) {
		s.hold(s.service, "leader", manager.WithNote("web-7"))
		r := s.script(block)
		line, err := r.stdout.ReadString('\n')
		require.NoError(s, err)
		assert.Contains(s, line, "web-7")
		r.signalGroup(syscall.SIGTERM)
		r.diesOf(syscall.SIGTERM)
	},
	"actorlock break": func(s *site, block string) {
		hold := s.hold(s.service, "migrate")
		s.script(block).ends(exit.Failure) // the page's owner is not the holder
		require.NoError(s, hold.Context().Err())

		r := s.script(regexp.MustCompile(`actorlock/\S+`).ReplaceAllLiteralString(block, s.status("migrate").Owner))
		_, err := r.stdout.ReadString('\n')
		require.NoError(s, err)
		r.ends(0)
		assert.ErrorIs(s, hold.Unlock(), manager.ErrLost)
	},
}

func TestManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/command.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)TestManual -->\n```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, blocks, len(snippets))
	for words, test := range snippets {
		t.Run(words, func(t *testing.T) {
			var found []string
			for _, block := range blocks {
				if strings.Contains(block[1], words) {
					found = append(found, block[1])
				}
			}
			require.Len(t, found, 1)
			test(newSite(t), found[0])
		})
	}
}
