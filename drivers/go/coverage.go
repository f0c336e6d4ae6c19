package main

import (
	"os"
	"path/filepath"
	"runtime/coverage"
	"time"
)

// Under `certify --coverage`, the counters are written every few seconds, since a kill gives no warning.
func init() {
	folder := os.Getenv("HOTFIRE_COVERAGE_DIR")
	if folder == "" {
		return
	}
	go func() {
		var previous []string
		for range time.Tick(5 * time.Second) {
			written := publishCounters(folder)
			for _, file := range previous {
				os.Remove(file)
			}
			previous = written
		}
	}()
}

// publishCounters moves only whole files into folder, and returns those that hold counters.
func publishCounters(folder string) (counters []string) {
	draft, err := os.MkdirTemp(folder, "draft")
	if err == nil {
		defer os.RemoveAll(draft)
		err = coverage.WriteMetaDir(draft)
	}
	if err == nil {
		err = coverage.WriteCountersDir(draft)
	}
	if err != nil {
		broken(err)
	}
	files, _ := os.ReadDir(draft)
	for _, file := range files {
		published := filepath.Join(folder, file.Name())
		os.Rename(filepath.Join(draft, file.Name()), published)
		if isCounters, _ := filepath.Match("covcounters.*", file.Name()); isCounters {
			counters = append(counters, published)
		}
	}
	return counters
}
