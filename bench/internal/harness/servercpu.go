package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// A ServerCPU is processor time of MySQL.
type ServerCPU struct {
	Ours  time.Duration // in the threads of the contenders' connections
	Whole time.Duration // in all threads, those that flush and purge too
}

// CPUPerSecond watches the server for a while. The server must be on this machine. Only Linux
// tells the time of each thread; elsewhere the error is errors.ErrUnsupported.
func (d *Database) CPUPerSecond(ctx context.Context, spell time.Duration) (cpu ServerCPU, err error) {
	if runtime.GOOS != "linux" {
		return cpu, errors.ErrUnsupported
	}
	before, err := d.threads(ctx)
	began := time.Now()
	if err != nil {
		return cpu, err
	}
	if err := Sleep(ctx, spell); err != nil {
		return cpu, err
	}
	after, err := d.threads(ctx)
	seconds := time.Since(began).Seconds()
	for id, thread := range after {
		used := time.Duration(float64(thread.cpu-before[id].cpu) / seconds)
		cpu.Whole += used
		if thread.ours || before[id].ours {
			cpu.Ours += used
		}
	}
	return cpu, err
}

type thread struct {
	cpu  time.Duration
	ours bool
}

// threads asks the kernel, because MySQL's own statistics leave out a statement that has not ended,
// and a stream of the binary log never ends.
func (d *Database) threads(ctx context.Context) (map[string]thread, error) {
	var pidFile, ours string
	err := d.DB.QueryRowContext(ctx, `SELECT @@pid_file, CONCAT(',', COALESCE(GROUP_CONCAT(thread_os_id), ''), ',')
		FROM performance_schema.threads WHERE processlist_user = ?`, account).Scan(&pidFile, &ours)
	if err != nil {
		return nil, err
	}
	pid, err := os.ReadFile(pidFile)
	if err != nil {
		return nil, err
	}
	tasks := filepath.Join("/proc", strings.TrimSpace(string(pid)), "task")
	entries, err := os.ReadDir(tasks)
	if err != nil {
		return nil, err
	}
	threads := map[string]thread{}
	for _, entry := range entries {
		id := entry.Name()
		stat, err := os.ReadFile(filepath.Join(tasks, id, "schedstat"))
		if err != nil {
			continue // the thread has ended
		}
		t := thread{ours: strings.Contains(ours, ","+id+",")}
		if _, err := fmt.Sscan(string(stat), &t.cpu); err != nil {
			return nil, fmt.Errorf("schedstat of thread %s: %w", id, err)
		}
		threads[id] = t
	}
	if len(threads) == 0 {
		return nil, fmt.Errorf("no schedstat under %s: %w", tasks, errors.ErrUnsupported)
	}
	return threads, nil
}
