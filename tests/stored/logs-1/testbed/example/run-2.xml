<?xml version="1.0" encoding="UTF-8"?>
<run format="1" protocol="testbed" filter="example" seed="2" mail="fe935f12a1dd3734b360cb4a95128877" corpus="d698109e5e15ee8ea311259aff58f21e" demo="1" settings="ef8420b5c48fd09c" tuning="default">
  <server name="bedave.test">
    <message id="m1986572930513336742@mail.gazido.test" time="31109.210" from="loha-kirey@gazido.test" to="fale.johant@bedave.test" source="ham/01302" send="26" kind="newsletter" truth="ham" verdict="ham" score="0.64796" genre="list"/>
    <message id="4af72039-1f4938b9@bobiri.test" time="31889.416" from="liso_sezex@bobiri.test" to="fale.johant@bedave.test" source="spam/00903" send="38" kind="campaign" truth="spam" verdict="spam" score="0.910921"/>
    <message id="m7352460758709583270@mail.sonaza.test" time="33332.292" from="vopi.vasoth@sonaza.test" to="fale.johant@bedave.test" source="spam/00265" send="33" kind="campaign" truth="spam" verdict="ham" score="0.721038"/>
    <message id="m3643166711783235296@mail.sonaza.test" time="33908.816" from="vopi.vasoth@sonaza.test" to="fale.johant@bedave.test" source="spam/00265" send="33" kind="campaign" truth="spam" verdict="ham" score="0.721038"/>
    <message id="5f7ca88f-ca79d9ba@bobiri.test" time="34903.114" from="liso_sezex@bobiri.test" to="fale.johant@bedave.test" source="spam/00903" send="38" kind="campaign" truth="spam" verdict="spam" score="0.987805"/>
    <message id="m4340329555573920292@mail.hajomo.test" time="35544.540" from="gava_meball@hajomo.test" to="fale.johant@bedave.test" source="ham/01084" send="23" kind="newsletter" truth="ham" verdict="ham" score="0.0436" genre="list"/>
    <message id="m5461483911035022872@mail.tarefe.test" time="45933.232" from="moso.govoy@tarefe.test" to="fale.johant@bedave.test" source="ham/02253" send="12" kind="personal" truth="ham" verdict="ham" score="0.477089" genre="personal"/>
    <feedback id="m3643166711783235296@mail.sonaza.test" time="48559.073" to="fale.johant@bedave.test" label="spam"/>
    <message id="f7c9a447dfb5b9f@kevala.test" time="52049.355" from="sije.nehil@kevala.test" to="fale.johant@bedave.test" source="ham/01106" send="11" kind="personal" truth="ham" verdict="ham" score="0.010177" genre="personal"/>
    <message id="m4415340343117232615@mail.rinasi.test" time="54918.920" from="bamo_dorest@rinasi.test" to="fale.johant@bedave.test" source="ham/00672" send="1" kind="personal" truth="ham" verdict="spam" score="0.934482" genre="reply"/>
    <message id="m841455879169704187@mail.vezila.test" time="57872.430" from="vehe-tadith@vezila.test" to="fale.johant@bedave.test" source="ham/01956" send="19" kind="personal" truth="ham" verdict="ham" score="0.042906" genre="reply"/>
    <message id="3b2a11a3-8d177a6c@kosoli.test" time="61187.079" from="sine_forens@kosoli.test" to="fale.johant@bedave.test" source="ham/00378" send="24" kind="newsletter" truth="ham" verdict="ham" score="0.014243" genre="list"/>
    <message id="33d3958d-684c2674@sojato.test" time="63464.393" from="hibe.fiham@sojato.test" to="fale.johant@bedave.test" source="spam/00537" send="29" kind="campaign" truth="spam" verdict="ham" score="0.799101"/>
    <message id="38d676c3-e9f00a58@zorige.test" time="63828.587" from="rero.zovith@zorige.test" to="fale.johant@bedave.test" source="ham/02281" send="16" kind="personal" truth="ham" verdict="ham" score="0.199823" genre="personal"/>
    <message id="60bfce6f-c34d0522@zorige.test" time="63851.931" from="rero.zovith@zorige.test" to="fale.johant@bedave.test" source="ham/02454" send="17" kind="personal" truth="ham" verdict="ham" score="0.266895" genre="personal"/>
    <feedback id="33d3958d-684c2674@sojato.test" time="68312.843" to="fale.johant@bedave.test" label="spam"/>
    <message id="7bf54d0e-51a6b593@jimoda.test" time="80020.470" from="difo.doveth@jimoda.test" to="fale.johant@bedave.test" source="ham/00144" send="25" kind="newsletter" truth="ham" verdict="ham" score="0.002488" genre="list"/>
    <user address="fale.johant@bedave.test" tp="2" fn="3" fp="1" tn="9"/>
  </server>
  <server name="rinasi.test">
    <message id="m2394310382605577735@mail.bobiri.test" time="1218.507" from="rado.jeren@bobiri.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="spam" score="0.925077"/>
    <message id="1d192b9b-b15f693d@kozisa.test" time="21165.863" from="vifo.patiy@kozisa.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="spam" score="0.925077"/>
    <message id="511629423545.5787632.mail@sabavi.test" time="26372.942" from="zodo-tokim@sabavi.test" to="bamo_dorest@rinasi.test" source="spam/00788" send="36" kind="campaign" truth="spam" verdict="spam" score="0.963545"/>
    <message id="m103451469155819187@mail.bobiri.test" time="29910.478" from="rado.jeren@bobiri.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="spam" score="0.925077"/>
    <message id="2d8928b5-6a2e204a@zorige.test" time="34390.353" from="rero.zovith@zorige.test" to="bamo_dorest@rinasi.test" source="ham/02404" send="8" kind="personal" truth="ham" verdict="ham" score="0.787243" genre="personal"/>
    <message id="m5135310517620288805@mail.bobiri.test" time="34821.497" from="rado.jeren@bobiri.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="spam" score="0.915731"/>
    <message id="m5588518004994589167@mail.rinasi.test" time="35229.346" from="bamo_dorest@rinasi.test" to="bamo_dorest@rinasi.test" source="spam/01105" send="37" kind="campaign" truth="spam" verdict="spam" score="0.984971"/>
    <message id="m3370633326636449116@mail.rinasi.test" time="36079.765" from="bamo_dorest@rinasi.test" to="bamo_dorest@rinasi.test" source="spam/01105" send="37" kind="campaign" truth="spam" verdict="spam" score="0.977269"/>
    <message id="3ed13e94-b9190d35@hajomo.test" time="38973.581" from="limi_tarerd@hajomo.test" to="bamo_dorest@rinasi.test" source="spam/00549" send="28" kind="campaign" truth="spam" verdict="ham" score="0.483274"/>
    <message id="15e9a58410271564@kevala.test" time="41305.382" from="sije.nehil@kevala.test" to="bamo_dorest@rinasi.test" source="ham/02390" send="10" kind="personal" truth="ham" verdict="ham" score="0.207623" genre="reply"/>
    <message id="688d3a7f-625983b2@jesefa.test" time="43253.787" from="nizi_nesax@jesefa.test" to="bamo_dorest@rinasi.test" source="spam/01478" send="30" kind="campaign" truth="spam" verdict="ham" score="0.124172"/>
    <feedback id="688d3a7f-625983b2@jesefa.test" time="43872.040" to="bamo_dorest@rinasi.test" label="spam"/>
    <message id="m5461483911035022872@mail.tarefe.test" time="45933.232" from="moso.govoy@tarefe.test" to="bamo_dorest@rinasi.test" source="ham/02253" send="12" kind="personal" truth="ham" verdict="ham" score="0.51757" genre="personal"/>
    <message id="2554609245.10780734.mail@mebano.test" time="48454.800" from="labe.fofal@mebano.test" to="bamo_dorest@rinasi.test" source="spam/01072" send="35" kind="campaign" truth="spam" verdict="ham" score="0.716287"/>
    <message id="7d586ac3-cb210bc8@tarefe.test" time="52445.826" from="lizo_solick@tarefe.test" to="bamo_dorest@rinasi.test" source="spam/00171" send="32" kind="campaign" truth="spam" verdict="ham" score="0.433184"/>
    <message id="m4276172226461980526@mail.vezila.test" time="52929.772" from="vehe-tadith@vezila.test" to="bamo_dorest@rinasi.test" source="ham/02683" send="9" kind="personal" truth="ham" verdict="ham" score="0.045402" genre="reply"/>
    <message id="4ed4d44e76e53a1@kevala.test" time="53596.272" from="sije.nehil@kevala.test" to="bamo_dorest@rinasi.test" source="ham/01243" send="21" kind="reply" truth="ham" verdict="ham" score="0.581601" genre="reply"/>
    <message id="77b437f2-8caedb22@zorige.test" time="53886.763" from="pofi-hejox@zorige.test" to="bamo_dorest@rinasi.test" source="ham/00683" send="27" kind="newsletter" truth="ham" verdict="ham" score="0.052971" genre="list"/>
    <message id="5121645b43e4cb18@bedave.test" time="54673.190" from="fale.johant@bedave.test" to="bamo_dorest@rinasi.test" source="ham/00100" send="7" kind="personal" truth="ham" verdict="ham" score="0.327728" genre="personal"/>
    <message id="225540894853.997654.mail@razade.test" time="56591.339" from="kade.sovirt@razade.test" to="bamo_dorest@rinasi.test" source="spam/00222" send="39" kind="campaign" truth="spam" verdict="ham" score="0.681996"/>
    <feedback id="7d586ac3-cb210bc8@tarefe.test" time="57658.780" to="bamo_dorest@rinasi.test" label="spam"/>
    <feedback id="225540894853.997654.mail@razade.test" time="57658.780" to="bamo_dorest@rinasi.test" label="spam"/>
    <message id="13202100793d40cd@kevala.test" time="58715.014" from="sije.nehil@kevala.test" to="bamo_dorest@rinasi.test" source="ham/00102" send="13" kind="personal" truth="ham" verdict="ham" score="0.609011" genre="reply"/>
    <message id="7c004db-1d763aeb@gazido.test" time="61306.867" from="biha.soris@gazido.test" to="bamo_dorest@rinasi.test" source="spam/01490" send="31" kind="campaign" truth="spam" verdict="ham" score="0.719552"/>
    <message id="718db3e3-156c0354@zorige.test" time="63518.666" from="rero.zovith@zorige.test" to="bamo_dorest@rinasi.test" source="ham/01686" send="15" kind="personal" truth="ham" verdict="ham" score="0.598259" genre="personal"/>
    <message id="38d676c3-e9f00a58@zorige.test" time="63828.587" from="rero.zovith@zorige.test" to="bamo_dorest@rinasi.test" source="ham/02281" send="16" kind="personal" truth="ham" verdict="ham" score="0.397438" genre="personal"/>
    <message id="6e796193-5af8d332@zorige.test" time="64073.232" from="rero.zovith@zorige.test" to="bamo_dorest@rinasi.test" source="ham/00572" send="18" kind="personal" truth="ham" verdict="ham" score="0.061429" genre="personal"/>
    <message id="2dde3b8a0859c9fe@kevala.test" time="76157.283" from="sije.nehil@kevala.test" to="bamo_dorest@rinasi.test" source="ham/00459" send="14" kind="personal" truth="ham" verdict="ham" score="0.013237" genre="reply"/>
    <message id="31345ebe-9c182bb0@zorige.test" time="76176.613" from="zejo-zaloll@zorige.test" to="bamo_dorest@rinasi.test" source="spam/00591" send="34" kind="campaign" truth="spam" verdict="ham" score="0.381341"/>
    <feedback id="31345ebe-9c182bb0@zorige.test" time="77416.266" to="bamo_dorest@rinasi.test" label="spam"/>
    <message id="177693013561.10752891.mail@sabavi.test" time="77532.574" from="zodo-tokim@sabavi.test" to="bamo_dorest@rinasi.test" source="spam/00788" send="36" kind="campaign" truth="spam" verdict="ham" score="0.810459"/>
    <feedback id="177693013561.10752891.mail@sabavi.test" time="81755.679" to="bamo_dorest@rinasi.test" label="spam"/>
    <message id="m4430644547506076489@mail.bobiri.test" time="81966.816" from="rado.jeren@bobiri.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="spam" score="0.965183"/>
    <message id="4afe0b82-8eb1968b@kozisa.test" time="85653.658" from="vifo.patiy@kozisa.test" to="bamo_dorest@rinasi.test" source="spam/00551" send="40" kind="campaign" truth="spam" verdict="ham" score="0.86265"/>
    <user address="bamo_dorest@rinasi.test" tp="8" fn="9" fp="0" tn="12"/>
  </server>
</run>
