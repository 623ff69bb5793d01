//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"landfall/integration/rig"
	"landfall/internal/option"
	"landfall/internal/store"
	"landfall/internal/store/locate"
)

// minio is the store of the workloads that have one. It shares the machine's cores.
type minio struct{ *rig.Server }

// openMinIO returns nil if no workload needs it.
func openMinIO(workloads []workload, scratch string) (*minio, error) {
	if !slices.ContainsFunc(workloads, func(w workload) bool { return w.minio }) {
		return nil, nil
	}
	server, err := rig.MinIO.Start(filepath.Join(scratch, "minio"))
	return &minio{server}, err
}

func (m *minio) stop() {
	if m != nil {
		m.Kill()
	}
}

// delayed returns the settings that reach MinIO, through a proxy if each request is to be held back.
func (m *minio) delayed(delay time.Duration) map[string]string {
	proxy, settings := m.Proxy(), m.S3()
	if delay == 0 {
		return settings
	}
	settings["endpoint"] = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		proxy.ServeHTTP(w, r)
	})).URL
	return settings
}

// outputs calls visit with each file that the last program left.
func (j job) outputs(visit func(store.Store, store.Info) error) error {
	options := locate.Options{Location: option.Location(j.Output)}
	if j.minio {
		options.S3.Endpoint, options.S3.Region = "http://"+j.store.Addr, rig.Region
		options.S3.AccessKeyID, options.S3.SecretAccessKey = rig.Account, option.Secret(rig.Key)
	}
	st, err := options.Open()
	if err != nil {
		return err
	}
	for info, err := range st.Walk(context.Background(), ".") {
		if err == nil {
			err = visit(st, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setAside is clear for runs that make thousands of files. For a minute after files are deleted, ext4 without
// a journal passes over each of them for every new one, which would take a third of the next run's time.
func (j job) setAside() error {
	if j.PartitionBy == "" {
		return j.clear()
	}
	return errors.Join(os.MkdirAll(j.Output, 0o700), os.MkdirAll(j.aside(), 0o700),
		os.Rename(j.Output, filepath.Join(j.aside(), rand.Text())), os.Mkdir(j.Output, 0o700))
}

func (j job) aside() string { return j.file + ".aside" }

// clear leaves the job's output folder empty.
func (j job) clear() error {
	if !j.minio {
		return errors.Join(os.RemoveAll(j.Output), os.Mkdir(j.Output, 0o700))
	}
	return j.outputs(func(st store.Store, info store.Info) error { return st.Delete(context.Background(), info.Name) })
}

func (j job) written() (bytes float64, err error) {
	err = j.outputs(func(_ store.Store, info store.Info) error {
		bytes += float64(info.Size)
		return nil
	})
	return bytes, err
}
