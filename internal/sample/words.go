package sample

import "strings"

var domains = []string{"@example.com", "@example.org", "@example.net", "@mail.example.com"}

var cities = strings.Fields(`
	Amsterdam Athens Austin Barcelona Berlin Bologna Boston Bristol Chennai Chicago Cologne Denver
	Dublin Edinburgh Gdansk Glasgow Gothenburg Hamburg Houston Krakow Kyoto Leeds Lille Lisbon London
	Lyon Madrid Marseille Melbourne Milan Mumbai Munich Nantes Naples Osaka Oslo Paris Perth Portland
	Porto Prague Pune Recife Rome Rotterdam Seattle Seville Stockholm Sydney Tokyo Turin Utrecht
	Valencia Vienna Warsaw Zurich`)

var words = strings.Fields(`
	about address after afternoon again allow already another answer apartment around arrive asked
	available back balcony basket before behind bell beside between birthday black blue bottle box
	bring broken building buzzer call cancel card careful carrier change charge check closed code
	collect colour confirm contact corner coupon courier cover customer damaged date delay deliver
	depot desk different discount dog door downstairs driver during early elevator email empty
	entrance envelope evening exchange expected extra faster fence first flat floor follow fragile
	friday friend front garage garden gate gift glass green ground handle heavy help hold holiday home
	hours house inside instead invoice item keep kitchen knock label large last later leave left letter
	lobby locker long mailbox manager medium message missing monday month morning move name near
	neighbour next night noon nothing number office only open order other outside package paper parcel
	parking payment phone photo pickup place plastic please porch possible present price print quickly
	quiet rain ready receipt reception refund remove replace request return right ring road room safe
	same saturday second send separate service shed shelf shop side sign size small soon stairs store
	street sunday support thanks third thursday ticket today together tomorrow tracking tuesday twice
	under unit until update upright upstairs urgent voucher wait warehouse wednesday week weekend
	white window with without work wrap wrong yard yellow yesterday`)

// awkwardWords are pieces of JSON strings: escapes of every kind, and UTF-8 of
// two, three and four bytes.
var awkwardWords = []string{
	`\"urgent\"`, `floor\n2`, `unit\t7`, `c\/o`, `A\\B`, `end\r\n`, `caf\u00e9`, `\u20ac20`, `\ud83c\udf81`,
	"Straße", "déjà", "mañana", "спасибо", "配達", "📦",
}
