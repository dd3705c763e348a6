"""This module lists the reasons that a plain order may give, such as "it arrived broken".

Free text cannot be accepted as a reason, because it could hide a retraction or a condition. So a
reason must be a clause of a known form, in English or Chinese. Every repeat in a pattern is
bounded, so the time is linear in the text's length.
"""

import re
from typing import Literal

from shunter.core.language.orders.lexicon import QUALIFIERS, STRUCTURE_WORDS, VALUE

Reason = Literal["anywhere", "with_a_firm_order", "before_a_firm_order", "after_because"]
"""Where a reason may stand in an order.

Any reason may follow "because". Elsewhere some are ambiguous. In "refund for O1001, it never came",
it may be the refund that never came, so that reason needs a firm order. "Refund it, I changed my
mind" may take the order back, so that reason must come before the order.
"""


def _any(listed: str) -> str:
    """Join patterns, separated by semicolons or line breaks, into one group of alternatives."""
    choices = (choice.strip() for choice in re.split(r"[;\n]", listed.strip()))
    return f"(?:{'|'.join(choices)})"


# A word that no list has may stand as a noun after an article, or soon after "because". These may
# not: they announce a quotation, are what the action itself moves, or mark a joke or a doubt.
_NO_NOUNS = _any(
    """
    messages?; texts?; e?mails?; notes?; sms; examples?; tests?; jokes?; following; requests?
    money; payments?; funds; cash; jk; lol; lmao; haha; kidding; joking; nvm; nevermind; wait
    testing; practi[cs]ing; pretending; curious; wondering; asking; thinking; unsure; sure; serious
    keeping; staying; hypothetical; mistake; fine; good; ok; okay; necessary; needed
    """
)
_NOUN = rf"(?!(?:{_NO_NOUNS}|{'|'.join(sorted(STRUCTURE_WORDS | QUALIFIERS))})\b)[a-z]{{2,20}}"
_VALUE = rf"(?:(?:order|item|parcel|booking|flight|ticket|card|invoice|account|user) )?{VALUE}"
_THING = rf"(?:(?:the|my|our) {_NOUN}(?:(?:'s)? {_NOUN})?(?: {VALUE})?|{_VALUE})"
_IT = rf"(?:it|they|them|this|these|(?:this )?(?:item|product|parcel|package)|this one|{_THING})"
_IS = r"(?:'s|'re| is| are| was| were| has been| have been| got)"
_I = r"(?:(?:i|we)(?:'ve| have)? )?(?:just |accidentally )?"
_I_AM = r"(?:i'?m|i am|we're|we are)"
_NOT = r"(?:n'?t| not)"
_VERY = r"(?:(?:completely|totally|very|really|way|far|much|just|a bit|badly|all|already) )?"
_FAULT = _VERY + _any(
    """
    broken; damaged(?: in transit| on arrival)?; defective; faulty; cracked; torn; ripped; dented
    scratched; stained; crushed; smashed; shattered; leaking; bent; chipped; dirty; mou?ldy; rotten
    spoil(?:ed|t); counterfeit; dead on arrival; unusable; useless; in pieces; wet; soaked; stale
    missing(?: a)? (?:parts?|pieces?); not as (?:described|pictured|advertised); not working
    not what i (?:ordered|expected); (?:poor|bad|terrible|low) quality; terrible; awful; poor
    too (?:small|big|large|tight|loose|long|short|heavy|slow|noisy|expensive|pricey)
    (?:in )?(?:the )?wrong (?:size|colou?r|model|product|style); stolen; lost; compromised; cloned
    skimmed
    """
)
_EVENT = _any(
    "plans?; flight; schedule; trip; meeting; conference; event; wedding; holiday; vacation"
)
_PURPOSE = _any(
    """
    rent; (?:this|last) month's rent; dinner; lunch; groceries; tuition; school fees; bills; repairs
    utilities; (?:electricity|water|gas|phone) bill; cleaning; deposit
    mortgage; plumber; landlord; (?:birthday )?(?:gift|present); birthday
    """
)
_BY_MISTAKE = r"(?:(?:twice )?by (?:mistake|accident)|twice)"
_ENGLISH = rf"""
    (?:{_IT}{_IS}? |its )?(?:(?:arrived|came|turned up|showed up) )?{_FAULT}(?: and {_FAULT})?
    (?:{_IT} )?(?:does|do|did|wo){_NOT} (?:work|fit|turn on|charge)(?: at all| properly| any ?more)?
    (?:{_IT} )?(?:stopped working|broke|leaks|fell apart)
    {_IT} (?:arrived|came) (?:too |very )?late
    wrong item (?:sent|received|delivered)
    (?:you|they) (?:sent|shipped|delivered)(?: me)? the wrong (?:size|colou?r|item|product|thing)
    {_I}(?:got|received|ordered|bought|booked) the wrong (?:size|colou?r|item|product|model|dates?)
    {_I}(?:ordered|bought|booked|signed up|subscribed)(?: {_IT})? {_BY_MISTAKE}
    (?:i was |i got |you )?(?:charged(?: me)? twice|double charged|overcharged)
    (?:it(?:'s| is| was) a )?duplicate (?:order|booking)
    (?:{_I}(?:lost|misplaced)|someone stole|somebody stole) (?:it|(?:my|the) (?:card|wallet|purse))
    (?:i|we) do{_NOT} like {_IT}
    {_I_AM} (?:not happy|unhappy|not satisfied)(?: with {_IT})?
    (?:(?:the|my|our) )?{_EVENT}{_IS}? (?:cancell?ed|called off|postponed|moved|fell through)
    (?:{_I_AM}|i got|i fell|my {_NOUN} is) (?:sick|ill|unwell|in (?:the )?hospital)
    (?:(?:i|we) )?(?:can'?t|cannot|can no longer) (?:travel|fly|go|make it|attend)(?: any ?more)?
    {_I_AM} moving(?: house| abroad| away)?
    (?:(?:i|we) have )?(?:a )?family emergency
    (?:(?:it's|its|it is|this is) )?(?:for )?(?:(?:the|my|a) )?(?:{_NOUN}'s )?{_PURPOSE}
    (?:it's|its|it is|this is) for my {_NOUN}(?:(?:'s)? {_NOUN})?
    {_I_AM} (?:re)?paying (?:back |off )?(?:a|my) (?:loan|debt|friend)(?: back)?
    i owe (?:him|her|them|(?:a|my) {_NOUN})(?: for {_PURPOSE})?
"""
_ENGLISH_WITH_A_FIRM_ORDER = rf"""
    {_IT} (?:still )?(?:never (?:arrived|came|showed up)|(?:has|have|did){_NOT} arrived?)
    (?:i|we)(?:'ve| have)? never (?:got|received) {_IT}
    (?:(?:i|we) )?(?:do{_NOT}|no longer|never|barely|hardly) (?:want|need|use) {_IT}(?: any ?more)?
    (?:{_I_AM} )?(?:not|no longer) using {_IT}(?: any ?more)?
    (?:(?:i|we) )?(?:can'?t|cannot|can no longer) (?:afford|find) {_IT}(?: anywhere| any ?more)?
    (?:(?:my|our) )?(?:travel )?plans(?: have)? changed
    something(?:'s| has)? (?:came|come) up(?: at home| at work)?
    wrong item
    (?:{_IT}{_IS}|its) a duplicate
    {_I}(?:switched|moved) to (?:another|a different|a cheaper) (?:provider|bank|service|company)
    (?:my )?(?:balance|credit) is (?:low|empty)
"""

# Before a firm order, or after "because", any statement will do whose verb is one of these. None
# reports speech, supposes, or takes anything back.
_REGULAR = _any(
    """
    drop; misplac; order; book; receiv; us; tri; open; check; switch; chang; mov; join; finish; miss
    arriv; rip; leak; di; fail; crash; expir; end; stop; swallow; charg; rais; doubl; increas; hack
    click; return; deliver; ship; damag; ruin; notic; spot; reschedul; delay; cancel; postpon; refus
    travel; watch; lik; hat; recogni[sz]; afford; work; match; need; start; land; clos; suspend
    block; lock; connect; disconnect; extend; relocat; visit; stay; upgrad; replac; creat; register
    renew; pick; purchas; own; ow; borrow; promis; crack; tear; smell; look; drain; sign; happen
    """
)
_IRREGULAR = _any(
    """
    los[et]; left; leav(?:e|ing); f[io]u?nd; bought; buy(?:ing)?; pa(?:id|y); spent; g[eo]t(?:ting)?
    ha(?:d|ve|s); stolen?; took; taken?; quit; broken?; c[ao]me; coming; went; go(?:ne|ing)?; shrank
    ate; fell; caught; sold; driv(?:e|ing); fit; r[au]n; running; fly(?:ing)?; ma[dk]e; cut; cost
    """
)
_DID = rf"(?:{_REGULAR}[lp]?(?:e|e?s|ed|ing)?|{_IRREGULAR}s?)"
# What somebody got or left may be a call, a letter or any other thing that is then quoted.
_WAS_TOLD = r"(?:g[eo]t|receiv|ha[dsv]|le[fa])\w* (?:me )?(?:an?|some|another|your) "
_STATE = _any(
    """
    late; tight; high; low; missing; empty; off; out; over; wrong; here; home; abroad; away; bad
    busy; fine; correct; stuck; down; old; slow; full; short; tired; done; gone; early; dead; ready
    due; overdue; approved; paid; frozen; hung; waiting
    """
)
_SUBJECT = (
    rf"(?:i|we|it|they|he|she|you|someone|somebody|{_THING}|(?:his|her) {_NOUN}"
    r"|money|prices?|delivery|work)"
)
_HELPER = (
    rf"(?:'ve|'m|'re|'s|'ll| am| is| are| was| were| ha(?:s|ve)| do(?:es)?| did| can?| wo)?{_NOT}?"
    r"(?: (?:just|already|never|accidentally|no longer|barely|hardly|been|really|almost|nearly))?"
    r"(?: (?:need|have|had|going) to)?"
)
_PREPOSITION = r"(?: (?:on|in|at|for|with|to|from|of|by|and))"
_REST = (
    rf"(?:{_PREPOSITION}? (?:(?:the|an?|my|our|your|some|another) {_NOUN}(?: {_NOUN})?|it|them|me"
    rf"|{VALUE}|up|back|out|off|over|late|early|earlier|twice|cheaper|elsewhere|somewhere|anywhere"
    r"|any ?more|yesterday|today|tonight|last (?:night|week|month)|this (?:morning|week|month)"
    r"|enough|much|home"
    r"|abroad|jobs?|providers?|banks?|credit|data|money|traffic|work|school|holiday|vacation)){0,4}"
)
_ENGLISH_BEFORE_A_FIRM_ORDER = rf"""
    {_SUBJECT}{_HELPER} (?!{_WAS_TOLD}){_DID}{_REST}(?: instead)?
    (?:lost|found|bought|ordered|missed|moving|leaving|running){_REST}
    {_SUBJECT}{_HELPER} {_VERY}(?:too )?{_STATE}{_REST}
    {_I_AM} (?:travell?ing|flying|leaving|going away) (?:tomorrow|next week|soon)
    there (?:is|are) (?:a |some )?(?:{_NOUN} )?(?:charges?|problem|fault|hole|crack|stain){_REST}
    no longer needed
    change of plans?
    sorry for the (?:delay|wait|hassle|inconvenience)
"""
# "Because" announces a reason, so a very short one may have any words but `STRUCTURE_WORDS`. It is
# too short to hold both a reason and a retraction.
_WORD = rf"(?:an?|the|my|of|to|too|not|{_NOUN})"
_ENGLISH_AFTER_BECAUSE = rf"""
    (?:{_I_AM}|(?:it|{_THING}){_IS}|its)(?: {_WORD}){{1,3}}
    of (?:(?:the|a|an|my) )?(?:(?:poor|bad|long|late|wrong|family|shipping) )?{_NOUN}
    (?:it|they|{_THING}) (?:are|were|arrived|came) {_VERY}(?:too )?{_NOUN}
    (?:i|we) do{_NOT} want (?:a|an|any) {_NOUN}(?: {_NOUN})?
"""

_GOODS = _any(
    """
    东西; 商品; 产品; 货; 货物; 包裹; 快递; 包装; 屏幕; 衣服; 订单; 质量; 尺码; 尺寸; 颜色; 大小
    款式; 价格; 会员; 订阅; 账单; 卡; 卡片; 钱包; 银行卡; 信用卡; [杯盒瓶盘鞋裤裙袜帽椅桌箱]子
    [耳手相主]机; 台灯; 电脑; 电池; 键盘; 鼠标; 手表; 外套; 鞋; 书
    """
)
_IT_ZH = rf"(?:我的?|这[个张件]|收到的|买的)?{_GOODS}?{VALUE}?(?:的?{_GOODS})?"
_FAULT_ZH = _any(
    """
    坏; 损坏; 摔坏; 压坏; 破; 破损; 碎; 裂; 漏; 脏; 变质; 发霉; 差; 太[小大贵紧]; 偏[小大]; 丢; 丢失
    遗失; 弄丢; 被偷; 被盗; 被盗刷; 不见; 找不到; 不合适; 不合身; 不好用; 不能用; 用不了; 打不开
    不亮; 没声音; 有瑕疵; 有质量问题; 假货; (?:今天|快)到期; 快?逾期; [与和跟]描述不符; 货不对板
    不满意; 不喜欢
    """
)
_PURPOSE_ZH = _any(
    """
    房租; 饭钱; [货借尾]款; [定订押]金; (?:学|生活|维修|水?电|水|物业|医药)费
    (?:结婚)?(?:随礼|份子钱)
    """
)
_MISTAKE_ZH = _any(
    "[发寄]错货; [买拍订]错(?:日期|时间|尺码|颜色)?; [买拍订]重复?; [买拍]多; 重复下单"
)
_CHINESE = rf"""
    {_IT_ZH}(?:收到|到手|到货)?(?:就是|就|是|都|已经|有点|太|很|实在太)?{_FAULT_ZH}[了的]?
    {_IT_ZH}(?:你们|商家)?(?:不小心)?{_MISTAKE_ZH}了?
    (?:尺码|尺寸|颜色|款式)(?:不对|[小大]了)
    (?:质量|商品|东西)有问题
    (?:会议|活动|出差|航班|演出)(?:取消|改期|推迟)了
    我?(?:生病了|临时有事|家里有事|有急事|急用|要搬家了|要出国了)(?:去不了了?)?
    我?[去走飞]不了了?
    (?:这趟|{VALUE})?我?不(?:去|飞|看|续费)了
    (?:这?是|用来|用于|要)?(?:交|付|还|给)?(?:朋友|孩子|父母|爸妈|家里|同事|这个月)?的?{_PURPOSE_ZH}
    要?还(?:朋友|同事)的?钱
"""
_CHINESE_WITH_A_FIRM_ORDER = rf"""
    {_IT_ZH}我?(?:一直|还|至今)?没有?(?:收到|到|发)货
    {_GOODS}{VALUE}?我?(?:一直|还|至今)?没有?收?到
    {_IT_ZH}我?(?:不想要|不想用|用不上|用不到)了?
    (?:我的?|这[个张件])?{_GOODS}{VALUE}?我?不要了
    (?:这个号|{_IT_ZH})我?(?:很久没用|不再使用|停机|欠费)了
    (?:我的?)?(?:行程|计划|安排)(?:有变|变了|改了|变更|有变动)
"""
# In Chinese too, any everyday statement will do before a firm order. A word such as 了 or 不 marks
# it as a statement, and it may use any of these characters. None of them reports speech, supposes,
# or points to the future.
_EVERYDAY = VALUE + "".join(
    """
    我你们的了得地在是有被把给和跟也都已经刚太很挺真实没不这个张件些东西商品产货物包裹快递装衣服
    鞋子裤裙杯盒瓶盘灯机器电脑池屏幕键表书质量尺码寸颜色大小款式价格钱费用卡片银行账单票航班车租
    高铁火飞酒店房家公司工作学校老板孩朋友人己自身体病医院住伤手脚头开关坏破碎裂漏脏旧丢失落掉偷
    盗刷吞取出进入回去来到走跑坐搬换改变买卖订购收送寄拆穿戴吃喝看听玩试点击链接网线上会议活动差
    旅游程计划假期签证拒延误迟晚慢贵便宜涨降扣交付欠催核对查验额金够少多重复错满意喜欢合适好方麻
    烦见找忙急紧闲内容节目课健平台别处他水油气味臭烂响亮声音充续员需想要异常安全泄露密陌生消余停
    使注册久长赶堵提早办结束完带放忘拿打修洗缩褪痕缺齐加事情更址填务准备跌厉害离职前下饭妈爸日还
    该过维做考婚礼红妹弟姐哥同快死连系统应配置正
    """.split()  # noqa: SIM905
)
# Some combinations of those characters do suppose, report or point to the future.
_NOT_A_STATEMENT = _any(
    """
    要是; 要不; 假; 到时; 别(?![家的处]); 下[次周个面一]; 回头; 的话; 这[个张些]?[是不]
    不[是要用对]; [看点听]错
    """
)
_STATEMENT = rf"(?=.*[了不没太有要该过欠还])(?:[{_EVERYDAY}]|刚才|昨[天晚]|最近|临时|日期){{3,14}}"
_CHINESE_BEFORE_A_FIRM_ORDER = rf"""
    (?!.*{_NOT_A_STATEMENT}){_STATEMENT}(?<![不没])
    我?(?:明天|后天|下周|马上)?要(?:出差|出门|出国|搬家|早点到)了?
    {_IT_ZH}我?(?:不[要用]了|不需要了|改主意了|发错了)
"""
_STRUCTURAL = "|".join(sorted(STRUCTURE_WORDS | QUALIFIERS | set("算玩说错")))
_CHINESE_AFTER_BECAUSE = rf"(?!.*(?:{_NOT_A_STATEMENT}|{_STRUCTURAL}))[\u4e00-\u9fff]{{2,5}}了"


def _compiled(*listed: str) -> re.Pattern[str]:
    return re.compile(_any("\n".join(patterns.strip() for patterns in listed)))


_FORMS: dict[Reason, re.Pattern[str]] = {
    "anywhere": _compiled(_ENGLISH, _CHINESE),
    "with_a_firm_order": _compiled(_ENGLISH_WITH_A_FIRM_ORDER, _CHINESE_WITH_A_FIRM_ORDER),
    "before_a_firm_order": _compiled(_ENGLISH_BEFORE_A_FIRM_ORDER, _CHINESE_BEFORE_A_FIRM_ORDER),
    "after_because": _compiled(_ENGLISH_AFTER_BECAUSE, _CHINESE_AFTER_BECAUSE),
}


def reason_in(clause: str) -> Reason | None:
    """Return where the clause may stand if the whole of it is a reason, and otherwise None."""
    return next((kind for kind, form in _FORMS.items() if form.fullmatch(clause)), None)
