package locate

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"landfall/internal/fault"
	"landfall/internal/option"
	"landfall/internal/store"
)

const secret = "hunter2"

// TestMain keeps the user's own cloud settings, and the machine's, out of the tests.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); regexp.MustCompile(`^(AWS|AZURE|GOOGLE|STORAGE)_`).MatchString(name) {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func TestOpenReadsLocations(t *testing.T) {
	for location, want := range map[option.Location]string{
		"./lake/orders/": filepath.FromSlash("lake/orders"), "file:///data/my%20lake": filepath.FromSlash("/data/my lake"), "a:b": "a:b",
		"S3://bucket/My lake/": "s3://bucket/My lake", "s3a://bucket": "s3a://bucket", " gs://bucket//a%20b ": "gs://bucket/a%20b",
		"abfss://box@Acct.dfs.core.windows.net/t": "abfss://box@acct.dfs.core.windows.net/t",
	} {
		if st, err := (Options{Location: location}).Open(); err != nil || st.String() != want {
			t.Errorf("Open(%q) = %v, %v; want %s", location, st, err, want)
		}
	}
}

func TestMistakesAreUsageErrorsWithoutSecrets(t *testing.T) {
	var all []Options
	for _, location := range []option.Location{"", " ", "dbfs:/mnt/t", "file://lake/orders", "file:///t?hunter2", "s3://", "s3:/bucket", "azblob://box/t",
		"s3://key:hunter2@bucket/t", "s3://hunter2@bucket/t", "s3://bucket/a/../b", "gs://bucket/a//b", "wasbs://box@acct/t?sig=hunter2"} {
		all = append(all, Options{Location: location})
	}
	for _, change := range []func(*Options){
		func(o *Options) { o.Location, o.GCS.Credentials = "gs://b", `{"private_key": hunter2}` },
		func(o *Options) { o.Location, o.GCS.CredentialsFile = "gs://b", `{"private_key": "hunter2"}` },
		func(o *Options) { o.Location, o.GCS.CredentialsFile = "gs://b", "missing.json" },
		func(o *Options) { o.Azure.AccountKey = secret + "!" },
		func(o *Options) { o.Azure.SASToken = secret },
		func(o *Options) { o.Azure.ConnectionString = secret },
		func(o *Options) { o.Azure.ConnectionString = "AccountName=other;AccountKey=hunter2A" },
		func(o *Options) { o.Azure.Account = "other" },
		func(o *Options) { o.Azure.Endpoint = "http://127.0.0.1" },
	} {
		all = append(all, Options{Location: "abfss://box@acct.dfs.core.windows.net/t"})
		change(&all[len(all)-1])
	}
	for i, o := range all {
		if _, err := o.Open(); !errors.Is(err, fault.ErrUsage) || fault.Hint(err) == "" || strings.Contains(err.Error(), secret) {
			t.Errorf("case %d, %q: got %v, want a usage error with a hint and no secret", i, o.Location, err)
		}
	}
}

// mock opens a store of the given scheme at a server that is the handler.
func mock(t *testing.T, scheme string, handler http.HandlerFunc, changes ...func(*Options)) store.Store {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	o := Options{Location: option.Location(scheme + "://bucket/t")}
	o.S3.Endpoint, o.S3.AccessKeyID, o.S3.SecretAccessKey = server.URL, "key", secret
	o.Azure.Endpoint, o.Azure.SASToken = server.URL+"/acct", "sv=1&sig="+secret
	for _, change := range changes {
		change(&o)
	}
	st, err := o.Open()
	if err != nil {
		t.Fatal(err)
	}
	return st
}

// refuse answers as S3 and Azure do, and repeats the request's address.
func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, strings.ReplaceAll(r.URL.String(), "&", "&amp;"))
}

func TestEachVendorsAnswersAreUnderstood(t *testing.T) {
	for _, c := range []struct {
		scheme string
		status int
		code   string
		want   error // of a Create that gets this answer first; nil if it tries again
	}{
		{"s3", 412, "PreconditionFailed", store.ErrExists}, {"s3", 409, "ConditionalRequestConflict", nil}, {"s3", 503, "SlowDown", nil},
		{"s3", 400, "ExpiredToken", nil}, {"s3", 400, "RequestTimeout", nil}, {"s3", 501, "NotImplemented", fault.ErrFinal},
		{"s3", 403, "AccessDenied", fault.ErrFinal}, {"s3", 404, "NoSuchBucket", fault.ErrFinal},
		{"gs", 412, "", store.ErrExists}, {"gs", 429, "", nil}, {"gs", 403, "", fault.ErrFinal}, {"gs", 404, "", fault.ErrFinal},
		{"azblob", 409, "BlobAlreadyExists", store.ErrExists}, {"azblob", 412, "ConditionNotMet", store.ErrExists}, {"azblob", 503, "ServerBusy", nil},
		{"azblob", 412, "LeaseIdMissing", fault.ErrFinal}, {"azblob", 403, "AuthenticationFailed", fault.ErrFinal}, {"azblob", 404, "ContainerNotFound", fault.ErrFinal},
	} {
		var tried atomic.Bool
		err := mock(t, c.scheme, func(w http.ResponseWriter, r *http.Request) {
			if !tried.Swap(true) {
				refuse(w, r, c.status, c.code)
				return
			}
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, "{}")
		}).Create(t.Context(), "a", []byte("x"))
		if !errors.Is(err, c.want) || strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestAStallEndsAndShowsNoSignature(t *testing.T) {
	for _, scheme := range []string{"s3", "gs", "azblob"} {
		for _, begun := range []bool{false, true} {
			_, err := mock(t, scheme, func(w http.ResponseWriter, r *http.Request) {
				if begun {
					fmt.Fprint(w, "half")
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
			}, func(o *Options) { o.StallTimeout = 50 * time.Millisecond }).Get(t.Context(), "a")
			if err == nil || errors.Is(err, fault.ErrFinal) || strings.Contains(err.Error(), secret) {
				t.Errorf("%s: got %v, want an outage with no secret", scheme, err)
			}
		}
	}
}

func TestRegionIsFollowedUnlessGiven(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/ap-south-1/") {
			w.Header().Set("X-Amz-Bucket-Region", "ap-south-1")
			refuse(w, r, http.StatusMovedPermanently, "PermanentRedirect")
		}
	}
	if _, err := mock(t, "s3", handler).Get(t.Context(), "a"); err != nil {
		t.Error(err)
	}
	_, err := mock(t, "s3", handler, func(o *Options) { o.S3.Region = "eu-west-1" }).Get(t.Context(), "a")
	if !errors.Is(err, fault.ErrFinal) || !strings.Contains(err.Error(), "in region ap-south-1, not eu-west-1") {
		t.Errorf("with a wrong region: %v", err)
	}
}

func TestMissingCredentialsAreFinal(t *testing.T) {
	_, err := mock(t, "s3", nil, func(o *Options) { o.S3.AccessKeyID, o.S3.SecretAccessKey = "", "" }).Get(t.Context(), "a")
	if !errors.Is(err, fault.ErrFinal) || !strings.Contains(fault.Hint(err), "AWS_ACCESS_KEY_ID") {
		t.Errorf("got %v, with the hint %q", err, fault.Hint(err))
	}
}

func TestFoldersOfAHierarchicalNamespaceAreNotFiles(t *testing.T) {
	st := mock(t, "abfss", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<EnumerationResults><Blobs><Blob><Name>t/log/b</Name></Blob><Blob><Name>t/log/a</Name></Blob>
			<Blob><Name>t/log/folder</Name><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob></Blobs></EnumerationResults>`)
	})
	for _, after := range []string{"", "0"} {
		if got, err := st.List(t.Context(), "log", after); err != nil || len(got) != 2 || got[0].Name != "log/a" {
			t.Errorf("got %v, %v", got, err)
		}
	}
}
