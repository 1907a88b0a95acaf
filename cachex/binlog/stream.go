package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-sql-driver/mysql"
)

// maxEvent is the most of one event that is kept. A larger one resets the caches that it may concern.
const maxEvent = 32 << 20

var errUnreadable = errors.New("the binary log was purged, reset or damaged")

// A stream is the binary log's events, in order, read only when they are asked for.
//
// It stands on go-mysql's connection and parser, and not on its BinlogSyncer. That would register us as a
// replica, parse every table's events, and on closing send KILL for its connection's id, which after a restart
// is somebody else's.
type stream struct {
	conn     *client.Conn
	parser   *replication.BinlogParser
	checksum int // the bytes of it that end each event
	packet   packet
	at       place // after the last event
}

// An event is valid until the stream's next one.
type event struct {
	replication.EventHeader
	raw  []byte // as the parser takes it
	body []byte // without the header and the checksum
	cut  bool   // it is larger than maxEvent
	// restart says that the server has started since the event before.
	restart bool
}

func (e *event) beginsTransaction() bool {
	switch e.EventType {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return true
	default:
		return false
	}
}

// A packet keeps the start of what is written to it.
type packet struct{ data []byte }

func (p *packet) Write(data []byte) (int, error) {
	p.data = append(p.data, data[:min(len(data), maxEvent-len(p.data))]...)
	return len(data), nil
}

func (p *packet) reset() {
	if p.data = p.data[:0]; cap(p.data) > 1<<20 {
		p.data = nil
	}
}

func openStream(ctx context.Context, config *mysql.Config, replica uint32, from place) (*stream, error) {
	if from.Offset > math.MaxUint32 { // only a file's last transaction can end there
		return nil, fmt.Errorf("%w: a stream cannot start at %v", errUnreadable, from.position)
	}
	conn, err := dial(ctx, config, silence)
	if err != nil {
		return nil, err
	}
	s := &stream{conn: conn, parser: replication.NewBinlogParser(), at: from}
	if isMariaDB(conn) {
		s.parser.SetFlavor(gomysql.MariaDBFlavor)
	}
	if err := s.start(replica); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stream) start(replica uint32) error {
	from := s.at
	if identity, _, err := identify(s.conn); err != nil || identity != from.Server {
		return errors.Join(errors.New("the stream did not reach the database's server"), err)
	}
	// Naming a checksum says that we can take events that have one. Heartbeats let the server notice that we
	// have gone. The capability asks MariaDB for its own GTID events.
	_, err := s.conn.Execute(fmt.Sprintf(`SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, @mariadb_slave_capability = 4`, silence/4))
	if err != nil {
		return err
	}
	dump := []byte{0, 0, 0, 0, gomysql.COM_BINLOG_DUMP} // the packet's header is filled in
	dump = binary.LittleEndian.AppendUint32(dump, uint32(from.Offset))
	dump = binary.LittleEndian.AppendUint16(dump, replication.BINLOG_DUMP_NEVER_STOP)
	dump = binary.LittleEndian.AppendUint32(dump, replica)
	s.conn.ResetSequence()
	if err := s.conn.WritePacket(append(dump, from.File...)); err != nil {
		return err
	}
	for {
		e, err := s.next()
		if err != nil {
			return err
		}
		if e.EventType == replication.FORMAT_DESCRIPTION_EVENT {
			break
		}
	}
	if from.Created != 0 && from.Created != s.at.Created {
		return fmt.Errorf("%w: %s is not the file that it was", errUnreadable, from.File)
	}
	return nil
}

func (s *stream) close() { _ = s.conn.Close() }

func (s *stream) next() (e event, err error) {
	s.packet.reset()
	if err := s.conn.ReadPacketTo(&s.packet); err != nil {
		return e, err
	}
	switch data := s.packet.data; {
	case bytes.HasPrefix(data, []byte{gomysql.ERR_HEADER}):
		err = s.conn.HandleErrorPacket(bytes.Clone(data))
		if refusal, ok := errors.AsType[*gomysql.MyError](err); ok && refusal.Code == gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG {
			err = fmt.Errorf("%w: %w", errUnreadable, err)
		}
		return e, err
	case !bytes.HasPrefix(data, []byte{gomysql.OK_HEADER}):
		return e, errors.New("the server ended the stream")
	}
	if e, err = newEvent(s.packet.data[1:], s.checksum); err == nil {
		err = s.move(&e)
	}
	if err != nil {
		return e, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return e, nil
}

func newEvent(raw []byte, checksum int) (e event, err error) {
	if err := e.Decode(raw); err != nil {
		return e, err
	}
	e.raw, e.cut = raw, int(e.EventSize) > len(raw)
	e.body = raw[replication.EventHeaderSize:max(replication.EventHeaderSize, len(raw)-checksum)]
	return e, nil
}

// move follows the position past an event.
func (s *stream) move(e *event) error {
	switch e.EventType {
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2:
		return nil
	case replication.ROTATE_EVENT:
		if len(e.body) < 8 {
			return errors.New("a rotate event is too short")
		}
		s.at.position = position{File: string(e.body[8:]), Offset: binary.LittleEndian.Uint64(e.body)}
		return nil
	case replication.FORMAT_DESCRIPTION_EVENT:
		parsed, err := s.parser.Parse(bytes.Clone(e.raw))
		if err != nil {
			return err
		}
		format := parsed.Event.(*replication.FormatDescriptionEvent)
		if s.checksum = 0; format.ChecksumAlgorithm == replication.BINLOG_CHECKSUM_ALG_CRC32 {
			s.checksum = replication.BinlogChecksumLength
		}
		// Only a file that was begun at a start has a CreateTimestamp, and only if it is read from its top.
		s.at.Created, e.restart = e.Timestamp, format.CreateTimestamp != 0
	}
	// An event that the server made up has no offset, nor has one inside a transaction from MariaDB 11.4 on.
	// The others have 32 bits of it.
	if e.LogPos != 0 && e.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0 {
		s.at.Offset += uint64(e.LogPos - uint32(s.at.Offset))
	}
	return nil
}
