package faults

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/personsvc/personsvc/internal/history"
)

func TestRestore(t *testing.T) {
	run(t,
		scenario{name: "from a copy of its files", arrange: ownMySQL, inject: restore(copyFiles), tolerated: refusals},
		scenario{name: "from a dump", arrange: ownMySQL, inject: restore(dump()), tolerated: refusals},
		scenario{name: "one table from a dump", arrange: ownMySQL, inject: restore(dump("person", "journal")), tolerated: refusals},
	)
}

// A backup saves the database, and returns what puts it back.
type backup func(*rig) (putBack func())

// restore loses acknowledged writes on purpose, so the time before it and the time after it are two
// histories. In the second, anything left in a cache from the lost part was never committed.
func restore(save backup) func(*rig) fault {
	return func(r *rig) fault {
		renamed, deleted := r.spare(), r.spare()
		putBack := save(r)
		r.awaitHealth()
		r.load.Put(victim, renamed)
		r.load.Delete(victim, deleted)
		created := r.load.Create(victim).ID
		readAll := func() {
			for i := range instances {
				require.Equal(r, history.Answered, r.load.GetMany(i, []int64{renamed, deleted, created}))
			}
		}
		readAll()
		r.checkHistory(refusals)
		before := r.journal().Latest()

		// Readers go on through the restore, to cache what it shows halfway. Nothing is promised to them.
		writers := r.pace.Writers
		r.pace.Writers = 0
		r.startLoad()
		putBack()
		r.load.Stop()
		time.Sleep(restoreShows)

		after := r.journal().Latest()
		require.NotEqual(r, before[renamed], after[renamed])
		require.NotEqual(r, before[deleted], after[deleted])
		require.NotContains(r, after, created)
		r.pace.Writers = writers
		r.startLoad()
		r.awaitReports()
		readAll()
		return fault{}
	}
}

// restoreShows is how long a restore may go unnoticed: the triggers are checked once a second.
const restoreShows = time.Second + 2*window

func copyFiles(r *rig) (putBack func()) {
	data, saved := filepath.Join(r.mysql.Dir, "data"), r.TempDir()
	whileDown := func(from, to string) {
		r.mysql.Kill()
		require.NoError(r, os.RemoveAll(to))
		require.NoError(r, os.CopyFS(to, os.DirFS(from)))
		require.NoError(r, r.mysql.Restart())
	}
	whileDown(data, saved)
	return func() { whileDown(saved, data) }
}

// dump saves the given tables, or all.
func dump(tables ...string) backup {
	return func(r *rig) func() {
		script := r.client("mysqldump", nil, append([]string{"--single-transaction", r.db.Name}, tables...)...)
		return func() { r.client("mysql", script, r.db.Name) }
	}
}

// client runs one of the programs that came with the server.
func (r *rig) client(program string, input []byte, args ...string) []byte {
	var base string
	require.NoError(r, r.db.DB.QueryRowContext(r.Context(), "SELECT @@basedir").Scan(&base))
	host, port, _ := net.SplitHostPort(r.db.Addr)
	connect := []string{"--no-defaults", "--user=root", "--host=" + host, "--port=" + port}
	command := exec.CommandContext(r.Context(), filepath.Join(base, "bin", program), append(connect, args...)...)
	var complaint bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(input), &complaint
	output, err := command.Output()
	require.NoError(r, err, &complaint)
	return output
}
