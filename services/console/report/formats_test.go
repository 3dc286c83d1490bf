package report

import (
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

func written(t *testing.T, file File, r *api.Report) string {
	var text strings.Builder
	require.NoError(t, file.Write(&text, r))
	return text.String()
}

func records(t *testing.T, file File, r *api.Report) (all []map[string]string) {
	reader := csv.NewReader(strings.NewReader(strings.TrimPrefix(written(t, file, r), byteOrderMark)))
	reader.Comma = file.Separator
	lines, err := reader.ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		record := map[string]string{}
		for at, title := range lines[0] {
			record[title] = line[at]
		}
		all = append(all, record)
	}
	return all
}

func TestCSVForEitherLocale(t *testing.T) {
	r := newRig(t, prices).fill(0, 1, threeGroups()).report("by=queue")
	assert.True(t, strings.HasPrefix(written(t, File{Format: CSV, Separator: ','}, r), "\xef\xbb\xbfkind,queue,pool,"))
	assert.Subset(t, records(t, File{Format: CSV, Separator: ','}, r)[0], map[string]string{
		"queue": "root.physics.theory", "GPU-hours": "6", "GPU-hours borrowed": "2", "model a100 hours": "6", "node-hours": "0.75", "cost (USD)": "12.00",
		"from (UTC)": "2026-11-01 00:00:00", "until (UTC)": "2026-11-01 01:00:00",
	})
	assert.Subset(t, records(t, File{Format: CSV, Separator: ';'}, r)[0], map[string]string{"queue": "root.physics.theory", "node-hours": "0,75", "cost (USD)": "12,00"})
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{"ada", "user1", "marta", "gpu-a100", "Zoë", "李雷", "a@b.org", "staff,phd", ""} {
		assert.Equal(t, name, asText(name))
	}
	for _, name := range []string{"007", "1e5", "1-2", "TRUE", "falsch", "mar1", "SEPT-2", "12:30", "5%", "$5", "(1)", ".5", "2026-11", "#N/A"} {
		assert.Equal(t, `="`+name+`"`, asText(name))
	}
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(1)": "'@SUM(1)", " =1": "' =1", "\t=1": `'\t=1`, "＝1": "'＝1", "'a": "''a",
		`1"&NOW()&"`: `'1"&NOW()&"`, "a;=1+1": "a;'=1+1", "a\n=1": `a\n=1`, "1,5": "'1,5",
	} {
		assert.Equal(t, want, asText(name))
	}
}

func TestNoSplitOfANameMakesAFormula(t *testing.T) {
	random, characters := rand.New(rand.NewPCG(3, 4)), []rune("a1=+-@,;\" \t\n\r(")
	for range 3000 {
		name := make([]rune, 1+random.IntN(5))
		for at := range name {
			name[at] = characters[random.IntN(len(characters))]
		}
		cell := asText(string(name))
		if cell == `="`+string(name)+`"` {
			require.NotRegexp(t, `[",;\t\n\r=]`, string(name))
		} else {
			require.NotRegexp(t, `(^|[,;\t\n\r])[ "]*[=+@-]`, cell)
		}
	}
}

func TestFOCUS(t *testing.T) {
	rig := newRig(t, "ledger: {timezone: Asia/Tokyo, currency: EUR}\n"+prices).fill(-9, 39, threeGroups())
	rows := records(t, File{Format: FOCUS, Separator: ',', Account: "east"}, rig.report("by=day,queue,user"))
	require.Len(t, rows, 8)
	var sum api.Money
	for _, row := range rows {
		for _, column := range strings.Fields(`BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd BillingPeriodStart ChargeCategory ChargeDescription ChargePeriodEnd
			ChargePeriodStart ContractedCost EffectiveCost InvoiceIssuerName ListCost PricingQuantity PricingUnit ProviderName PublisherName ServiceCategory ServiceName`) {
			assert.NotEmpty(t, row[column], column)
		}
		var cost api.Money
		require.NoError(t, json.Unmarshal([]byte(row["BilledCost"]), &cost))
		sum += cost
	}
	assert.EqualValues(t, 48*2100, sum)
	assert.Subset(t, rows[0], map[string]string{
		"ChargeClass": "", "BillingAccountId": "east", "BillingCurrency": "EUR", "BillingPeriodEnd": "2026-11-30T15:00:00Z", "SubAccountId": "root.physics.theory",
		"ChargePeriodStart": "2026-10-31T15:00:00Z", "ChargePeriodEnd": "2026-11-01T15:00:00Z", "Tags": `{"tidemark.dev/queue":"root.physics.theory","tidemark.dev/user":"ada"}`,
		"x_UsedHours": `{"flavor.tidemark.dev/a100":144,"nvidia.com/gpu":144}`, "x_Complete": "true",
	})
	assert.ErrorContains(t, CheckFOCUS(newRig(t, "").fill(0, 1, threeGroups()).report("")), "no prices")
}

func TestThePageEscapesNamesAndLoadsNothing(t *testing.T) {
	const hostile = `"><script>alert(1)</script>`
	r := newRig(t, prices).fill(0, 3, tableOf(use{Key: pods("root.a", hostile, hostile), gpus: 2, nodes: 1, instanceType: hostile})).report("by=user,pool&user=" + hostile)
	page := written(t, File{Format: HTML}, r)
	assert.NotRegexp(t, `<script|<link|src=|href=|url\(|ZgotmplZ|NaN`, page)
	assert.Contains(t, page, "<bdi>&#34;&gt;&lt;script&gt;alert(1)")
	assert.Contains(t, page, `<rect class="borrowed" x="0.000%" y="0.000%" width="100.000%" height="100.000%">`)
	assert.Contains(t, page, "<dd>no price<")
	assert.Contains(t, page, "<dt>GPU-hours used</dt><dd>6.00<", "a model is not added to its GPUs")
	var article strings.Builder
	require.NoError(t, WriteArticle(&article, r))
	assert.Contains(t, page, article.String())
}

func TestNumbers(t *testing.T) {
	assert.Equal(t, []string{"1,234,567.9", "<0.01", "0", "-123,456.00", "999"}, []string{rounded(1234567.89, 1), rounded(0.001, 2), rounded(0, 2), grouped(api.Money(-12345600).String()), rounded(999, 0)})
}
