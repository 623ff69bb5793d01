package azure

import "testing"

func TestEachCloudHasItsHostAndLogin(t *testing.T) {
	t.Setenv("AZURE_AUTHORITY_HOST", "")
	for account, want := range map[string][2]string{
		"MyAccount":                       {"myaccount.blob.core.windows.net", "https://login.microsoftonline.com/"},
		"acct.dfs.core.chinacloudapi.cn":  {"acct.blob.core.chinacloudapi.cn", "https://login.chinacloudapi.cn/"},
		"acct.dfs.core.usgovcloudapi.net": {"acct.blob.core.usgovcloudapi.net", "https://login.microsoftonline.us/"},
	} {
		if o := (Options{Account: account}); [2]string{o.host(), o.loginURL()} != want {
			t.Errorf("%s: got %s and %s, want %s", account, o.host(), o.loginURL(), want)
		}
	}
}
