// Package services runs MySQL and SeaweedFS on loopback, as scripts/cluster.sh does, for tests and
// benchmarks that need to get at them.
package services

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-sql-driver/mysql"

	"rlog/internal/testkit"
	"rlog/storage"
)

// Needed says what Start needs on the PATH.
const Needed = "mysqld or weed (conda-forge's mysql-server and seaweedfs)"

// Installed reports whether both servers are on the PATH.
func Installed() bool {
	_, noMySQL := exec.LookPath("mysqld")
	_, noWeed := exec.LookPath("weed")
	return noMySQL == nil && noWeed == nil
}

// Services are a database server and an object store, with room for any number of logs.
type Services struct {
	// MySQL and S3 are nil for services that someone else has started.
	MySQL, S3 *Server
	base      storage.Settings
}

// A Server is one of the two processes.
type Server struct {
	script, dir string
	port        int
	announces   string
	command     *exec.Cmd
	exited      chan struct{}
}

const startTimeout = 3 * time.Minute

// Start starts both servers with their data in dir.
func Start(dir string) (*Services, error) {
	port := freePorts(9)
	s := &Services{
		MySQL: &Server{
			script:    "mysql.sh",
			dir:       filepath.Join(dir, "mysql"),
			port:      port,
			announces: "ready for connections",
		},
		S3: &Server{
			script:    "seaweedfs.sh",
			dir:       filepath.Join(dir, "s3"),
			port:      port + 1,
			announces: "Start Seaweed S3 API Server",
		},
	}
	mysqlUp := make(chan error, 1)
	go func() { mysqlUp <- s.MySQL.Start() }()
	err := errors.Join(s.S3.Start(), <-mysqlUp)
	password, noPassword := os.ReadFile(filepath.Join(s.MySQL.dir, "password"))
	secret, noSecret := os.ReadFile(filepath.Join(s.S3.dir, "secret"))
	s.base = storage.Settings{
		MySQL: storage.MySQL{
			Address:  fmt.Sprint("127.0.0.1:", s.MySQL.port),
			Database: "rlog",
			User:     "rlog",
			Password: string(password),
		},
		S3: storage.S3{
			Endpoint:  fmt.Sprint("http://127.0.0.1:", s.S3.port),
			Bucket:    "rlog",
			AccessKey: "rlog",
			SecretKey: string(secret),
		},
	}
	if err = errors.Join(err, noPassword, noSecret); err == nil {
		err = s.createBucket()
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// freePorts returns the first of count free ports in a row. They lie below those that the system
// hands out, so that a server finds its own free when it is started again.
func freePorts(count int) int {
	for {
		first := 20000 + mathrand.IntN(10000)
		free := 0
		for ; free < count; free++ {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", first+free))
			if err != nil {
				break
			}
			listener.Close()
		}
		if free == count {
			return first
		}
	}
}

// createBucket also waits out SeaweedFS's first 15 seconds, in which it holds up every write but the first.
func (s *Services) createBucket() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	client := Bucket(&s.base)
	name := &s.base.S3.Bucket
	for written := 0; written < 2 && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: name}) // It may exist by now.
		_, err = client.PutObject(ctx,
			&s3.PutObjectInput{Bucket: name, Key: aws.String("ready"), Body: strings.NewReader("ready")})
		if err == nil {
			written++
		}
	}
	return err
}

// Start starts the server, with the data that it had, and waits until it is up.
func (s *Server) Start() error {
	output, err := os.Create(s.dir + ".log")
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.Command(filepath.Join(testkit.Root(), "scripts", "cluster", s.script), s.dir, fmt.Sprint(s.port))
	exited := make(chan struct{})
	command.Stdout = output
	command.Stderr = output
	command.SysProcAttr = endingWithParent()
	if err := command.Start(); err != nil {
		return err
	}
	s.command = command
	s.exited = exited
	go func() {
		_ = command.Wait() // Its output says more.
		close(exited)
	}()
	for giveUp := time.After(startTimeout); ; {
		said, _ := os.ReadFile(output.Name())
		if strings.Contains(string(said), s.announces) {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-exited:
			said, _ = os.ReadFile(output.Name())
		case <-giveUp:
		}
		return fmt.Errorf("%s did not start: %s", s.script, said[max(0, len(said)-3000):])
	}
}

// PID returns the server's process id.
func (s *Server) PID() int { return s.command.Process.Pid }

// Dir returns where the server keeps its data.
func (s *Server) Dir() string { return s.dir }

// Signal sends the server a signal, unless it has ended.
func (s *Server) Signal(signal os.Signal) { _ = s.command.Process.Signal(signal) }

// Kill ends the server as kill -9 does.
func (s *Server) Kill() {
	if s != nil && s.command != nil {
		s.Signal(syscall.SIGKILL)
		<-s.exited
	}
}

// Stop ends the servers that Start has started.
func (s *Services) Stop() {
	s.MySQL.Kill()
	s.S3.Kill()
	if s.S3 == nil {
		return
	}
	// SeaweedFS has no setting for where these go.
	for part, offset := range map[string]int{"s3": 1, "filer": 3, "volume": 5, "master": 7} {
		_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, s.S3.port+offset))
	}
}

// NewSettings makes an empty database, and names it together with an unused part of the bucket.
func (s *Services) NewSettings() (*storage.Settings, error) {
	settings := s.base
	name := "rlog_" + strings.ToLower(rand.Text()[:12])
	settings.MySQL.Database = name
	settings.S3.Prefix = name
	return &settings, Exec(&s.base, "CREATE DATABASE "+name)
}

// Database connects to the database that the settings name.
func Database(settings *storage.Settings) *sql.DB {
	c := mysql.NewConfig()
	c.Addr = settings.MySQL.Address
	c.DBName = settings.MySQL.Database
	c.User = settings.MySQL.User
	c.Passwd = settings.MySQL.Password
	c.MultiStatements = true
	return sql.OpenDB(testkit.Must(mysql.NewConnector(c)))
}

// Exec runs statements, with semicolons between them, in the database that the settings name.
func Exec(settings *storage.Settings, statements string) error {
	db := Database(settings)
	_, err := db.Exec(statements)
	return errors.Join(err, db.Close())
}

// Bucket returns a client for the store that the settings name. It knows no other credentials.
func Bucket(settings *storage.Settings) *s3.Client {
	return s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: aws.String(settings.S3.Endpoint), UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(settings.S3.AccessKey, settings.S3.SecretKey, ""),
	})
}

// Objects returns the size of each of a log's objects, by key.
func Objects(ctx context.Context, settings *storage.Settings) (map[string]int64, error) {
	sizes := map[string]int64{}
	pages := s3.NewListObjectsV2Paginator(Bucket(settings),
		&s3.ListObjectsV2Input{Bucket: &settings.S3.Bucket, Prefix: aws.String(settings.S3.Prefix + "/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			sizes[*object.Key] = *object.Size
		}
	}
	return sizes, nil
}

// Need skips a test if the servers are not installed.
func Need(t testing.TB) {
	t.Helper()
	if !Installed() {
		testkit.Missing(t, Needed)
	}
}

// Own starts services for one test, which may harm them.
func Own(t testing.TB) *Services {
	t.Helper()
	Need(t)
	s, err := Start(t.TempDir())
	testkit.NoError(t, err)
	t.Cleanup(s.Stop)
	return s
}

var stopShared = func() {}

var shared = sync.OnceValues(func() (*Services, error) {
	if path := os.Getenv("RLOG_CLUSTER"); path != "" { // This runs under scripts/cluster.sh.
		base, err := storage.ReadSettings(path)
		if err != nil {
			return nil, err
		}
		return &Services{base: *base}, nil
	}
	dir, err := os.MkdirTemp("", "rlog-services")
	if err != nil {
		return nil, err
	}
	s, err := Start(dir)
	stopShared = func() {
		if s != nil {
			s.Stop()
		}
		os.RemoveAll(dir)
	}
	return s, err
})

// Settings returns an empty place for a log, on services that all of a package's tests share. Its
// TestMain must end with StopShared.
func Settings(t testing.TB) *storage.Settings {
	t.Helper()
	Need(t)
	s, err := shared()
	testkit.NoError(t, err)
	settings, err := s.NewSettings()
	testkit.NoError(t, err)
	return settings
}

// StopShared stops the services of Settings, if it has started any.
func StopShared() { stopShared() }
